import { storeFormat } from '../model/constants.ts'
import { TxyardError } from '../model/errors.ts'
import { formatValue } from '../model/format-value.ts'

/** The qualified names of one namespace's tables. */
export type Tables = Record<
  'schema' | 'version' | 'transactions' | 'plans' | 'keys' | 'saves' | 'unhandledEvents',
  string
>

export function getTables(namespace: string): Tables {
  // Postgres silently truncates a name at 63 bytes, which would merge two namespaces.
  if (!/^[\w.:-]{1,56}$/.test(namespace)) {
    throw new TxyardError(
      'misconfigured',
      `The namespace must be 1 to 56 of A-Z a-z 0-9 . _ : -, not ${formatValue(namespace)}`,
    )
  }
  const schema = namespace === 'txyard' ? 'txyard' : `"txyard_${namespace}"`
  return {
    schema,
    version: `${schema}.version`,
    transactions: `${schema}.transactions_v${storeFormat}`,
    plans: `${schema}.plans_v${storeFormat}`,
    keys: `${schema}.keys_v${storeFormat}`,
    saves: `${schema}.saves_v${storeFormat}`,
    unhandledEvents: `${schema}.unhandled_events_v${storeFormat}`,
  }
}

/** Replaces each `{name}` in a statement with that table. */
export function insertTables(sql: string, tables: Tables): string {
  return sql.replace(/\{(\w+)\}/g, (_, name: keyof Tables) => tables[name])
}

import { createKeyRecord } from '../../functions/http/keys.ts'
import type { Engine } from '../../shared/operations/engine.ts'
import { listKeys, revokeKey, saveKey } from '../../shared/operations/keys.ts'
import { checkOwner } from '../../shared/model/names.ts'
import type { DevState } from './data-directory.ts'
import type { DevOptions } from './options.ts'

export interface Keys {
  clients: { owner: string; key: string }[]
  operator: string
}

/** Marks the keys that come from the command line, as opposed to `txyard keys create`. */
const keyName = 'txyard dev'

function checkKey(key: string, flag: string): string {
  if (!/^[!-~]+$/.test(key)) throw new Error(`${flag} needs a key of printable ASCII characters with no spaces`)
  return key
}

function parseClientKey(text: string): Keys['clients'][number] {
  const separatorIndex = text.indexOf('=')
  if (separatorIndex < 0) throw new Error('--key takes OWNER=KEY, such as --key acme=my-key')
  return {
    owner: checkOwner(text.slice(0, separatorIndex), 'The owner in --key'),
    key: checkKey(text.slice(separatorIndex + 1), '--key'),
  }
}

export function chooseKeys(options: DevOptions, state: DevState): Keys {
  const clients = options.key?.map(parseClientKey) ?? [{ owner: 'acme', key: state.clientKey }]
  const operator = checkKey(options.operatorKey ?? state.operatorKey, '--operator-key')
  if (new Set([operator, ...clients.map(({ key }) => key)]).size <= clients.length) {
    throw new Error('The same key is given twice. Each owner, and the operator, needs a key of its own.')
  }
  return { clients, operator }
}

/** Stores the client keys of `keys`, and revokes any other that an earlier start stored. */
export async function storeKeys(engine: Engine, keys: Keys): Promise<void> {
  const records = keys.clients.map(({ key, owner }) => createKeyRecord(key, owner, keyName))
  for (const { id, name } of await listKeys(engine)) {
    if (name === keyName && !records.some((record) => record.id === id)) await revokeKey(engine, id)
  }
  for (const record of records) await saveKey(engine, record)
}

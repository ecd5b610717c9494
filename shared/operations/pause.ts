import { TxyardError } from '../model/errors.ts'
import { formatValue } from '../model/format-value.ts'
import type { PauseTarget } from '../model/requests.ts'
import { setPause } from '../redis/scripts/permits.ts'
import type { Engine } from './engine.ts'

/** Idempotent, so a call that fails on some shards is completed by repeating it. */
export async function setPaused({ store }: Engine, target: PauseTarget, isPaused: boolean): Promise<void> {
  const [kind, name] =
    'resource' in target
      ? (['resource', target.resource] as const)
      : (['transactionType', target.transactionType] as const)
  const wereKnown = await Promise.all(store.listShards().map((shard) => setPause(store, shard, kind, name, isPaused)))
  if (!wereKnown.includes(true)) {
    throw new TxyardError('not_found', `There is no ${kind === 'resource' ? kind : 'pipeline'} ${formatValue(name)}`)
  }
}

import { storeFormat } from '../model/constants.ts'
import { TxyardError, UnavailableError } from '../model/errors.ts'

const transientReply = /^(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|READONLY|MOVED|ASK|NOREPLICAS|MISCONF|UNBLOCKED)/

export class NotInstalledError extends TxyardError {
  override readonly name: string = 'NotInstalledError'

  constructor(shard: number) {
    super(
      'misconfigured',
      `Redis holds no txyard app on shard ${shard}: the deploy has not finished, or Redis has lost its data`,
    )
  }
}

/** The shard's data has another format than this release. */
export class FormatError extends TxyardError {
  override readonly name: string = 'FormatError'
  readonly storedFormat: string

  constructor(shard: number, storedFormat: string) {
    const remedy = Number(storedFormat) > storeFormat ? 'upgrade txyard' : 'it is migrated when the app is installed'
    super(
      'misconfigured',
      `Shard ${shard} holds data of format ${storedFormat}, and this release of txyard reads format ${storeFormat}: ${remedy}`,
    )
    this.storedFormat = storedFormat
  }
}

export type StoreFault = 'redisOlder' | 'postgresOlder'

/** One store has lost writes that the other has seen. The shard refuses calls until it is repaired. */
export class StoreFaultError extends TxyardError {
  override readonly name: string = 'StoreFaultError'
  readonly fault: StoreFault

  constructor(shard: number, fault: StoreFault) {
    const cause =
      fault === 'redisOlder'
        ? 'Redis is older than Postgres, as after a restored snapshot or a failover that lost writes'
        : 'Postgres is older than Redis, as after a restored backup'
    super('misconfigured', `The stores disagree on shard ${shard}: ${cause}. Run \`txyard restore\``)
    this.fault = fault
  }
}

/** The runner no longer has the transaction, or does not know whether it does. Nothing more may be done for it. */
export class LeaseLostError extends Error {
  override readonly name: string = 'LeaseLostError'

  constructor(runner: string, options?: ErrorOptions) {
    super(`The runner ${runner} has lost its lease`, options)
  }
}

/** The error for a status with which lua/includes/call.lua refuses a call. */
export function createRejectionError(status: string, detail: string, shard: number, shardCount: number): TxyardError {
  if (status === 'uninstalled') return new NotInstalledError(shard)
  if (status === 'format') return new FormatError(shard, detail)
  if (status === 'storeFault') return new StoreFaultError(shard, detail as StoreFault)
  const message = `Redis was set up with ${detail} shards, but this function is configured with ${shardCount}`
  return new TxyardError('misconfigured', message)
}

/** Throws unless sending the call again could succeed. `label` names the script and its shard. */
export function assertTransient(error: unknown, label: string): void {
  if (!(error instanceof Error) || error.name !== 'ReplyError' || transientReply.test(error.message)) return
  if (error.message.startsWith('OOM')) throw new UnavailableError('Redis is full; it frees space as work finishes')
  if (/^(NOAUTH|WRONGPASS|NOPERM)/.test(error.message)) {
    throw new TxyardError('misconfigured', 'Redis refused the credentials', { cause: new Error(error.message) })
  }
  // The driver's error holds the call's arguments, and so the payloads.
  throw new Error(`${label} failed: ${error.message}`)
}

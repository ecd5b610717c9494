import type { Duration } from '../model/duration.ts'
import type { Settings } from './app.ts'
import type { Options } from './options.ts'
import { ranges } from './ranges.ts'

export interface SettingsOptions {
  /** A runner silent this long loses its transactions to another. 15 s by default. */
  lease?: Duration | undefined
  /** How long each transaction keeps an idle runner up for the next. They add up, to 3 s at most. 20 ms by default. */
  linger?: Duration | undefined
  /** A finished, archived transaction with nothing left to deliver leaves Redis after this. 1 minute by default. */
  evictAfter?: Duration | undefined
  /** A transaction that has slept, been stuck or waited for a throttle this long moves its payloads to Postgres. 2 minutes by default. */
  deepSleepAfter?: Duration | undefined
  /** The waits between attempts to deliver a result webhook. By default nine, over about three days. */
  webhookRetries?: readonly Duration[] | undefined
  /** The archive deletes finished transactions older than this. `'forever'` by default. */
  retention?: Duration | undefined
  /** Past it, an owner's starts are refused with 429. 1,000,000 by default. */
  maxUnfinishedPerOwner?: number | undefined
  /** The bytes that an owner's transactions may have in Redis; past it, its writes get 429. By default a quarter of `maxmemory`, or 1 GiB. */
  maxBytesPerOwner?: number | undefined
}

const allowedKeys = [
  'lease',
  'linger',
  'evictAfter',
  'deepSleepAfter',
  'webhookRetries',
  'retention',
  'maxUnfinishedPerOwner',
  'maxBytesPerOwner',
]
const defaultRetries = ['5s', '5m', '30m', '2h', '5h', '10h', '14h', '20h', '24h']

export function readSettings(app: Options): Settings {
  const options = app.readNested('settings', allowedKeys)
  const retries = options.has('webhookRetries') ? options.readList('webhookRetries') : defaultRetries
  return {
    leaseMs: options.readDuration('lease', ranges.lease) ?? 15_000,
    lingerMs: options.readDuration('linger', ranges.linger) ?? 20,
    evictAfterMs: options.readDuration('evictAfter', ranges.sleep) ?? 60_000,
    deepSleepAfterMs: options.readDuration('deepSleepAfter', ranges.sleep) ?? 120_000,
    webhookRetriesMs: retries.map(
      (wait) => options.readDuration('each of webhookRetries', ranges.sleep, wait ?? null) ?? 0,
    ),
    retentionMs:
      options.get('retention') === 'forever' ? undefined : options.readDuration('retention', ranges.retention),
    maxUnfinishedPerOwner: options.readCount('maxUnfinishedPerOwner') ?? 1_000_000,
    maxBytesPerOwner: options.readCount('maxBytesPerOwner'),
  }
}

import { finalStatuses, type MinuteStats, type Stats, type Status, statuses } from '../model/views.ts'
import type { PauseKind } from '../model/requests.ts'
import { constants } from '../model/constants.ts'
import { readMinuteCounts, readShardStats, type ShardStats } from '../redis/scripts/admin.ts'
import { readResources } from '../redis/scripts/permits.ts'
import { readSchedules } from '../redis/scripts/schedules.ts'
import type { Engine } from './engine.ts'

const minutesShown = 60

export function readAllShardStats({ store }: Engine): Promise<ShardStats[]> {
  return Promise.all(store.listShards().map((shard) => readShardStats(store, shard)))
}

/** The usage of the fullest webhook's buffer, from 0 to 1. */
function getBufferUsage({ counts }: ShardStats): number {
  const shares = Object.entries(counts).map(([name, value = 0]) => {
    if (name.startsWith('buffer events ')) return value / constants.maxBufferedEvents
    return name.startsWith('buffer bytes ') ? value / constants.maxBufferedBytes : 0
  })
  return Math.min(Math.max(0, ...shares), 1)
}

function computeLatency(counts: Map<string, number>): MinuteStats['latencyMs'] {
  const endedCount = finalStatuses.reduce((sum, status) => sum + (counts.get(status) ?? 0), 0)
  const getPercentile = (share: number): number => {
    let power = 0
    for (let seen = counts.get('0') ?? 0; seen < endedCount * share && power < 64;)
      seen += counts.get(`${++power}`) ?? 0
    return 2 ** power
  }
  if (endedCount === 0) return null
  return {
    mean: Math.round((counts.get('elapsed') ?? 0) / endedCount),
    p50: getPercentile(0.5),
    p99: getPercentile(0.99),
  }
}

async function readMinute({ store }: Engine, minute: number): Promise<MinuteStats[]> {
  const byPipeline = new Map<string, Map<string, number>>()
  for (const fields of await Promise.all(store.listShards().map((shard) => readMinuteCounts(store, shard, minute)))) {
    for (const [field, value] of fields) {
      const [pipeline, name] = field.split(' ') as [string, string]
      const counts = byPipeline.get(pipeline) ?? new Map<string, number>()
      byPipeline.set(pipeline, counts.set(name, (counts.get(name) ?? 0) + Number(value)))
    }
  }
  return [...byPipeline].map(([pipeline, counts]) => ({
    time: minute * 60_000,
    pipeline,
    started: counts.get('started') ?? 0,
    success: counts.get('success') ?? 0,
    failed: counts.get('failed') ?? 0,
    aborted: counts.get('aborted') ?? 0,
    cancelled: counts.get('cancelled') ?? 0,
    latencyMs: computeLatency(counts),
  }))
}

async function readFlowControl({ store }: Engine): Promise<Pick<Stats, 'resources' | 'paused' | 'schedules'>> {
  const [schedules, shards] = await Promise.all([
    readSchedules(store),
    Promise.all(store.listShards().map((shard) => readResources(store, shard))),
  ])
  const targets = [...new Set(shards.flatMap(({ pauses }) => pauses.split('|')))].toSorted()
  const listPaused = (kind: PauseKind): string[] =>
    targets.flatMap((target) => (target.startsWith(`${kind} `) ? target.slice(kind.length + 1) : []))
  const compareNames = (left: { name: string }, right: { name: string }): number => (left.name < right.name ? -1 : 1)
  return {
    resources: shards.flatMap(({ resources }) => resources).toSorted(compareNames),
    paused: { transactionTypes: listPaused('transactionType'), resources: listPaused('resource') },
    schedules: schedules
      .map(({ name, nextTime = null, lastTxId = null, skippedCount }) => ({ name, nextTime, lastTxId, skippedCount }))
      .toSorted(compareNames),
  }
}

export async function readStats(engine: Engine): Promise<Stats> {
  const [shards, flowControl] = await Promise.all([readAllShardStats(engine), readFlowControl(engine)])
  const time = engine.store.clock.now()
  const thisMinute = Math.floor(time / 60_000)
  const minutes = await Promise.all(
    Array.from({ length: minutesShown }, (_, index) => readMinute(engine, thisMinute - minutesShown + 1 + index)),
  )
  const sum = (read: (shard: ShardStats) => number | undefined): number =>
    shards.reduce((total, shard) => total + (read(shard) ?? 0), 0)
  const max = (read: (shard: ShardStats) => number | undefined): number =>
    Math.max(...shards.map((shard) => read(shard) ?? 0))
  const count = (name: string): number => sum(({ counts }) => counts[name])
  return {
    time,
    shards: shards.length,
    pipelines: JSON.parse(shards[0]!.pipelines) as Stats['pipelines'],
    counts: Object.fromEntries(statuses.map((status) => [status, count(status)])) as Record<Status, number>,
    nodeGroups: Object.keys(shards[0]!.nodeGroups)
      .toSorted()
      .map((name) => ({
        name,
        queued: count(`queued ${name}`),
        queueAgeMs: max(({ nodeGroups }) => nodeGroups[name]?.queueAgeMs),
        runners: sum(({ nodeGroups }) => nodeGroups[name]?.runners),
      })),
    timers: { waiting: sum(({ timers }) => timers), lagMs: max(({ timerLagMs }) => timerLagMs) },
    archive: { waiting: sum(({ unsaved }) => unsaved), lagMs: max(({ archiveLagMs }) => archiveLagMs) },
    webhooks: {
      pending: count('webhooks pending'),
      delivered: count('webhooks delivered'),
      failed: count('webhooks failed'),
    },
    events: {
      held: count('events'),
      unhandled: count('events unhandled'),
      bufferUsage: max(getBufferUsage),
    },
    ...flowControl,
    sweptAgoMs: shards.some(({ sweptAgoMs }) => sweptAgoMs === undefined) ? null : max(({ sweptAgoMs }) => sweptAgoMs),
    minutes: minutes.flat(),
  }
}

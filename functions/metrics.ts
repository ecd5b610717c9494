import type { Stats } from '../shared/model/views.ts'

interface Metric {
  readonly unit: 'Count' | 'Milliseconds' | 'Percent'
  read(stats: Stats): number
}

/** Creates a metric for the count of `field` in the last complete minute. */
function createMinuteMetric(field: 'started' | 'success' | 'failed' | 'aborted' | 'cancelled'): Metric {
  return {
    unit: 'Count',
    read({ minutes, time }) {
      const start = time - (time % 60_000) - 60_000
      return minutes.reduce((sum, minute) => (minute.time === start ? sum + minute[field] : sum), 0)
    },
  }
}

/** The metrics that the sweeper reports each minute. A `Total` is cumulative, so alarms evaluate its DIFF. */
export const metrics = {
  SweepHeartbeat: { unit: 'Count', read: () => 1 },
  Stuck: { unit: 'Count', read: (stats) => stats.counts.stuck },
  Queued: { unit: 'Count', read: (stats) => stats.counts.queued },
  Running: { unit: 'Count', read: (stats) => stats.counts.running },
  Sleeping: { unit: 'Count', read: (stats) => stats.counts.sleeping },
  QueueAge: { unit: 'Milliseconds', read: (stats) => Math.max(0, ...stats.nodeGroups.map((g) => g.queueAgeMs)) },
  TimerLag: { unit: 'Milliseconds', read: (stats) => stats.timers.lagMs },
  ArchiveLag: { unit: 'Milliseconds', read: (stats) => stats.archive.lagMs },
  WebhooksPending: { unit: 'Count', read: (stats) => stats.webhooks.pending },
  WebhooksFailedTotal: { unit: 'Count', read: (stats) => stats.webhooks.failed },
  EventsHeld: { unit: 'Count', read: (stats) => stats.events.held },
  EventBufferUsage: { unit: 'Percent', read: (stats) => 100 * stats.events.bufferUsage },
  EventsUnhandledTotal: { unit: 'Count', read: (stats) => stats.events.unhandled },
  OpenCircuitBreakers: {
    unit: 'Count',
    read: (stats) => stats.resources.filter(({ circuitBreaker }) => circuitBreaker === 'open').length,
  },
  ScheduleSkipsTotal: {
    unit: 'Count',
    read: (stats) => stats.schedules.reduce((sum, each) => sum + each.skippedCount, 0),
  },
  Started: createMinuteMetric('started'),
  Succeeded: createMinuteMetric('success'),
  Failed: createMinuteMetric('failed'),
  Aborted: createMinuteMetric('aborted'),
  Cancelled: createMinuteMetric('cancelled'),
} as const satisfies Record<string, Metric>

export type MetricName = keyof typeof metrics

/** Every metric has this one dimension. Its value is the function prefix. */
export const metricDimension = 'Deployment'

/** Formats `stats` as one log line in CloudWatch's embedded metric format. */
export function formatEmbeddedMetrics(stats: Stats, namespace: string, deployment: string): string {
  const entries: [string, Metric][] = Object.entries(metrics)
  return JSON.stringify({
    _aws: {
      Timestamp: stats.time,
      CloudWatchMetrics: [
        {
          Namespace: namespace,
          Dimensions: [[metricDimension]],
          Metrics: entries.map(([name, { unit }]) => ({ Name: name, Unit: unit })),
        },
      ],
    },
    [metricDimension]: deployment,
    ...Object.fromEntries(entries.map(([name, metric]) => [name, metric.read(stats)])),
  })
}

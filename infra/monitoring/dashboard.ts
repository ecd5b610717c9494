import { type Alarm, AlarmStatusWidget, Dashboard, GraphWidget, type IMetric } from 'aws-cdk-lib/aws-cloudwatch'
import type { Construct } from 'constructs'
import type { MetricName } from '../../functions/metrics.ts'
import type { MonitoredResources } from './alarms.ts'
import { getEngineMetric, minute } from './engine-metric.ts'

export function createDashboard(scope: Construct, monitored: MonitoredResources, alarms: Alarm[]): Dashboard {
  const { deployment, functions, api, redisMemory } = monitored
  const getEngineMetrics = (...names: MetricName[]): IMetric[] => names.map((name) => getEngineMetric(deployment, name))
  const getFunctionMetrics = (name: string, statistic: string): IMetric[] =>
    functions.map(({ spec, lambda }) => lambda.metric(name, { statistic, label: spec.id, period: minute }))
  const createGraph = (title: string, left: readonly IMetric[], right: IMetric[] = []): GraphWidget =>
    new GraphWidget({ title, left: [...left], right, width: 8 })

  return new Dashboard(scope, 'Dashboard', {
    widgets: [
      [new AlarmStatusWidget({ title: `Alarms of ${deployment}`, alarms, width: 24, height: 4 })],
      [
        createGraph(
          'Transactions per minute',
          getEngineMetrics('Started', 'Succeeded', 'Failed', 'Aborted', 'Cancelled'),
        ),
        createGraph(
          'Unfinished transactions',
          getEngineMetrics('Queued', 'Running', 'Stuck'),
          getEngineMetrics('Sleeping'),
        ),
        createGraph('Lag', getEngineMetrics('QueueAge', 'TimerLag', 'ArchiveLag')),
      ],
      [
        createGraph('API', [api.metrics.requests, api.metrics.serverErrors], [api.metrics.latency]),
        createGraph(
          'Webhooks and provider events',
          getEngineMetrics('WebhooksPending', 'EventsHeld'),
          getEngineMetrics('WebhooksFailedTotal'),
        ),
        ...(redisMemory.length > 0 ? [createGraph('Redis memory, percent', redisMemory)] : []),
      ],
      [
        createGraph('Fullest event buffer, percent', getEngineMetrics('EventBufferUsage')),
        createGraph('Unhandled provider events, total', getEngineMetrics('EventsUnhandledTotal')),
      ],
      [
        createGraph('Concurrent invocations', getFunctionMetrics('ConcurrentExecutions', 'Maximum')),
        createGraph('Function errors', getFunctionMetrics('Errors', 'Sum')),
        createGraph('Throttles', getFunctionMetrics('Throttles', 'Sum')),
      ],
    ],
  })
}

import { Stack } from 'aws-cdk-lib'
import { Alarm, ComparisonOperator, type IMetric, MathExpression, TreatMissingData } from 'aws-cdk-lib/aws-cloudwatch'
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions'
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns'
import type { Construct } from 'constructs'
import type { MetricName } from '../../functions/metrics.ts'
import type { Api } from '../api.ts'
import type { DeployedFunction } from '../functions.ts'
import { getEngineMetric, minute } from './engine-metric.ts'

/** The sources of the metrics for the alarms and the dashboard. */
export interface MonitoredResources {
  readonly deployment: string
  readonly functions: readonly DeployedFunction[]
  readonly api: Api
  readonly redisMemory: readonly IMetric[]
}

interface AlarmSpec {
  /** Also the heading of its entry in the runbook. */
  name: string
  /** Distinguishes alarms that have the same `name`. */
  suffix?: string
  description: string
  metric: IMetric
  threshold?: number
  /** How many of the last five minutes must exceed `threshold`. */
  breachingMinutes?: number
  /** Alarm when the metric is absent, rather than when it is high. */
  alarmOnMissingData?: boolean
}

function listAlarmSpecs({ deployment, functions, api, redisMemory }: MonitoredResources): AlarmSpec[] {
  const getMetric = (name: MetricName): IMetric => getEngineMetric(deployment, name)
  const getIncrease = (name: MetricName): IMetric =>
    new MathExpression({ expression: 'DIFF(total)', usingMetrics: { total: getMetric(name) }, period: minute })
  return [
    { name: 'stuck-transactions', description: 'A transaction waits for an operator.', metric: getMetric('Stuck') },
    {
      name: 'queue-age',
      description: 'A runnable transaction has waited over a minute for a runner.',
      metric: getMetric('QueueAge'),
      threshold: 60_000,
      breachingMinutes: 3,
    },
    {
      name: 'timer-lag',
      description: 'A timer is over 10 seconds late.',
      metric: getMetric('TimerLag'),
      threshold: 10_000,
      breachingMinutes: 3,
    },
    {
      name: 'archive-lag',
      description: 'A transaction has waited over 5 minutes to be copied to Postgres.',
      metric: getMetric('ArchiveLag'),
      threshold: 300_000,
      breachingMinutes: 3,
    },
    {
      name: 'failed-webhooks',
      description: 'A result webhook has used its last attempt.',
      metric: getIncrease('WebhooksFailedTotal'),
    },
    {
      name: 'unhandled-events',
      description: 'A provider event was acknowledged, but no step read it.',
      metric: getIncrease('EventsUnhandledTotal'),
    },
    {
      name: 'event-buffer-usage',
      description: "A webhook's event buffer is over 80% full. When it is full, early provider events are rejected.",
      metric: getMetric('EventBufferUsage'),
      threshold: 80,
    },
    {
      name: 'open-circuit-breaker',
      description: "A resource's circuit breaker is open, so its steps wait.",
      metric: getMetric('OpenCircuitBreakers'),
    },
    {
      name: 'skipped-schedule',
      description: 'A scheduled time started no transaction.',
      metric: getIncrease('ScheduleSkipsTotal'),
    },
    {
      name: 'silent-sweeper',
      description: 'No sweep has finished for 5 minutes, so the alarms on engine metrics have no data.',
      metric: getMetric('SweepHeartbeat'),
      breachingMinutes: 5,
      alarmOnMissingData: true,
    },
    {
      name: 'api-errors',
      description: 'The API is returning 5xx responses.',
      metric: api.metrics.serverErrors.with({ period: minute }),
      breachingMinutes: 3,
    },
    ...functions
      .filter(({ spec }) => spec.worker)
      .map(({ spec, lambda }) => ({
        name: 'dropped-invocations',
        suffix: spec.id,
        description: `Lambda throttled ${spec.id} for a minute, or it crashed.`,
        metric: lambda.metric('AsyncEventsDropped', { statistic: 'Sum', period: minute }),
      })),
    ...redisMemory.map((memory, index) => ({
      name: 'redis-memory',
      suffix: String(index + 1),
      description: 'Redis is over 75% full. When it is full, new transactions are rejected.',
      metric: memory,
      threshold: 75,
      breachingMinutes: 3,
    })),
  ]
}

export function createAlarms(scope: Construct, monitored: MonitoredResources, topic: ITopic): Alarm[] {
  const action = new SnsAction(topic)
  return listAlarmSpecs(monitored).map(
    ({ name, suffix, description, metric, threshold = 0, breachingMinutes = 1, alarmOnMissingData }) => {
      const id = suffix ? `${name}-${suffix}` : name
      const alarm = new Alarm(scope, id, {
        alarmName: `${monitored.deployment}-${id}`,
        alarmDescription: `${description} See "${name}" in txyard's docs/runbook.md.`,
        metric,
        evaluationPeriods: 5,
        datapointsToAlarm: breachingMinutes,
        threshold: alarmOnMissingData ? 1 : threshold,
        comparisonOperator: alarmOnMissingData
          ? ComparisonOperator.LESS_THAN_THRESHOLD
          : ComparisonOperator.GREATER_THAN_THRESHOLD,
        treatMissingData: alarmOnMissingData ? TreatMissingData.BREACHING : TreatMissingData.NOT_BREACHING,
      })
      alarm.addAlarmAction(action)
      alarm.addOkAction(action)
      return alarm
    },
  )
}

export function createAlarmTopic(scope: Construct): ITopic {
  const topic = new Topic(scope, 'Topic', { enforceSSL: true })
  // A topic's own policy replaces the default one, which is what would let CloudWatch publish.
  topic.addToResourcePolicy(
    new PolicyStatement({
      principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
      actions: ['sns:Publish'],
      resources: [topic.topicArn],
      conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
    }),
  )
  return topic
}

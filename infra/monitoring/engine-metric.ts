import { Duration } from 'aws-cdk-lib'
import { Metric } from 'aws-cdk-lib/aws-cloudwatch'
import { metricDimension, type MetricName } from '../../functions/metrics.ts'
import { metricsNamespace } from '../functions.ts'

export const minute = Duration.minutes(1)

/** Returns a metric that the sweeper reports. It uses `Maximum`, because a duplicate tick reports a value twice. */
export function getEngineMetric(deployment: string, metricName: MetricName): Metric {
  return new Metric({
    namespace: metricsNamespace,
    metricName,
    dimensionsMap: { [metricDimension]: deployment },
    statistic: 'Maximum',
    period: minute,
  })
}

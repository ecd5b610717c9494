import type { Duration } from '../model/duration.ts'
import type { Resource } from './app.ts'
import { nameRules, Options } from './options.ts'
import { ranges } from './ranges.ts'

export interface ResourceOptions {
  name: string
  /** Runs in any window of `per`, counting every attempt, rerun and rollback. */
  rate?: number | undefined
  /** One second by default. */
  per?: Duration | undefined
  /** Runs at once. */
  concurrency?: number | undefined
  /**
   * Opens after `failureThreshold` (20) consecutive exceptions or timeouts in more than one transaction. While it is
   * open, one probe runs each `resetTimeout` (30 s), and a failed probe uses no attempt. `false` disables it.
   */
  circuitBreaker?: { failureThreshold?: number | undefined; resetTimeout?: Duration | undefined } | false | undefined
}

export interface ResourceDefinition extends Resource {
  readonly kind: 'resource'
}

function readCircuitBreaker(options: Options): Resource['circuitBreaker'] {
  if (options.get('circuitBreaker') === false) return undefined
  const breaker = options.readNested('circuitBreaker', ['failureThreshold', 'resetTimeout'])
  return {
    failureThreshold: breaker.readCount('failureThreshold') ?? 20,
    resetTimeoutMs: breaker.readDuration('resetTimeout', ranges.period) ?? 30_000,
  }
}

/** A provider's capacity, which all steps that name it share, across pipelines, owners and shards. */
export function defineResource(definition: ResourceOptions): ResourceDefinition {
  const allowedKeys = ['name', 'rate', 'per', 'concurrency', 'circuitBreaker']
  const options = Options.createNamed('Resource', definition, 'name', allowedKeys)
  if (options.has('per') && !options.has('rate')) options.throwError('per means nothing without rate')
  return {
    kind: 'resource',
    name: options.readName('name', nameRules.pipeline),
    rate: options.readCount('rate'),
    perMs: options.readDuration('per', ranges.period) ?? 1000,
    concurrency: options.readCount('concurrency'),
    circuitBreaker: readCircuitBreaker(options),
  }
}

import { limits } from '../model/limits.ts'
import type { DurationRange } from './options.ts'

export const ranges = {
  sleep: { min: 0, max: limits.sleepMs, description: 'at most 10 years' },
  period: { min: 1, max: limits.sleepMs, description: 'from 1 ms to 10 years' },
  timeout: { min: 1, max: limits.stepTimeoutMs, description: 'from 1 ms to 10 minutes' },
  settleTime: { min: 0, max: limits.settleTimeMs, description: 'from 0 to 4 minutes' },
  lease: { min: 100, max: limits.stepTimeoutMs, description: 'from 100 ms to 10 minutes' },
  linger: { min: 0, max: 60_000, description: 'at most 1 minute' },
  retention: { min: 1, max: 100 * limits.sleepMs, description: 'from 1 ms to 1,000 years' },
} satisfies Record<string, DurationRange>

import { createLog, type Log, logLevels } from '../model/log.ts'
import { readChoice } from './read.ts'
import { type Env, variables } from './variables.ts'

export function createLogFromEnv(env: Env): Log {
  return createLog(readChoice(env, variables.logLevel, logLevels) ?? 'info')
}

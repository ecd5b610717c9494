// The process of one instance of the worker function that BENCH_HANDLER names.
import { serveMethods } from '../../harness/ipc.ts'
import { notifySleep } from '../../harness/sleep-notifications.ts'
import app, { pendingSleeps } from './app.ts'
import { type HandlerName, loadFunction } from './internals/functions.ts'
import { installSleepHook } from './internals/sleep-hook.ts'

export type WorkerMethods = typeof methods

installSleepHook(pendingSleeps, notifySleep)
const { env } = process
const methods = {
  invokeHandler: await loadFunction(env.BENCH_HANDLER as HandlerName, { env, loadApp: async () => app }),
}
serveMethods(methods)

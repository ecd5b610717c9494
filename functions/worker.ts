import middy, { type MiddlewareObj } from '@middy/core'
import type { Engine } from '../shared/operations/engine.ts'
import type { Invocation } from '../shared/operations/options.ts'
import type { Log } from '../shared/model/log.ts'
import type { Context, Handler, Host } from './host.ts'
import { asHandler } from './middleware.ts'
import { type Runtime, createRuntime } from './runtime.ts'

/** Creates the handler of a worker function. A worker enforces its own deadline, so middy's early timeout is disabled. */
export function createWorkerHandler<Event, Result = void>(
  host: Host,
  run: (engine: Engine, event: Event, invocation: Invocation, runtime: Runtime) => Promise<Result>,
): Handler<Event, Result> {
  const runtime = createRuntime(host)
  const runWorker = async (event: Event, context: Context): Promise<Result> => {
    const invocation = { deadline: Date.now() + context.getRemainingTimeInMillis(), stop: host.stop }
    return run(await runtime.getEngine(), event, invocation, runtime)
  }
  return asHandler(
    middy<Event, Result>(runWorker, { timeoutEarlyInMillis: 0 }).use(createRedactionMiddleware(runtime.log)),
  )
}

/**
 * Logs an error and replaces it with one that has only its name and message. Lambda prints every property of a thrown
 * error, and a Redis or Postgres driver's error contains the command with its payload.
 */
function createRedactionMiddleware(log: Log): MiddlewareObj {
  return {
    onError(request) {
      const { error, context } = request
      log.error('The invocation failed', { requestId: context.awsRequestId, error })
      // Assigned, not thrown: middy attaches the original to a thrown error as `cause` and `originalError`.
      request.error = Object.assign(new Error(error?.message), { name: error?.name })
    },
  }
}

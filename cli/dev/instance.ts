import type { ChildProcess } from 'node:child_process'
import { handlers, type HandlerName } from '../../functions/catalog.ts'
import type { Env } from '../../shared/config/variables.ts'
import { forkModule } from '../servers/child.ts'
import { loadResponseId, type CallTarget, type InstanceRequest, type InstanceResponse } from './messages.ts'
import type { AppOutline } from './outline.ts'

const loadTimeoutSeconds = 60

/** A child process that loads the app. User code runs only in instances, so it cannot crash `txyard dev`. */
export class Instance {
  readonly loaded: Promise<AppOutline>
  /** Resolves to an error that gives the exit code or signal. */
  readonly exited: Promise<Error>
  readonly #child: ChildProcess
  readonly #pendingResponses = new Map<number, PromiseWithResolvers<unknown>>()
  #lastId = loadResponseId
  #fatalError: Error | undefined

  constructor(role: 'api' | 'worker', bundle: string, env: Env) {
    this.#child = forkModule('cli/dev/instance-process', [role, bundle], {
      env,
      execArgv: ['--enable-source-maps'],
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    })
    this.#child.on('message', (message: { txyard?: InstanceResponse } | null) => {
      if (message?.txyard) this.#handleResponse(message.txyard)
    })
    this.exited = new Promise((resolve) => {
      this.#child.on('error', resolve)
      this.#child.on('close', (code, signal) => {
        resolve(new Error(`The app's process ${signal ? `was killed by ${signal}` : `exited with code ${code}`}`))
      })
    })
    const loadResponse = this.#waitForResponse(loadResponseId)
    this.loaded = this.#enforceTimeout(loadTimeoutSeconds, 'Loading the app', loadResponse) as Promise<AppOutline>
    this.loaded.catch((error: Error) => this.#rejectCalls(error))
    void this.exited.then((error) => this.#rejectCalls(error))
  }

  get isAlive(): boolean {
    return this.#child.connected
  }

  #waitForResponse(id: number): Promise<unknown> {
    const pending = Promise.withResolvers<unknown>()
    this.#pendingResponses.set(id, pending)
    return pending.promise
  }

  #handleResponse({ id, result, error }: InstanceResponse): void {
    const pending = this.#pendingResponses.get(id)
    this.#pendingResponses.delete(id)
    if (error) pending?.reject(Object.assign(new Error(error.message), error))
    else pending?.resolve(result)
  }

  /** Rejects all pending and future calls with the first `error` given. */
  #rejectCalls(error: Error): void {
    this.#fatalError ??= error
    for (const { reject } of this.#pendingResponses.values()) reject(this.#fatalError)
    this.#pendingResponses.clear()
  }

  #enforceTimeout(timeoutSeconds: number, description: string, response: Promise<unknown>): Promise<unknown> {
    const timer = setTimeout(() => {
      this.kill()
      this.#rejectCalls(new Error(`${description} timed out after ${timeoutSeconds} s`))
    }, timeoutSeconds * 1000)
    return response.finally(() => clearTimeout(timer))
  }

  /** Sending fails only if the process has exited, which rejects every call. */
  #sendRequest(request: InstanceRequest): void {
    this.#child.send(request, () => {})
  }

  /** Sends `event` immediately, even while the app loads, so that a later `drain` waits for its response. */
  call(target: CallTarget, event: unknown): Promise<unknown> {
    if (this.#fatalError) return Promise.reject(this.#fatalError)
    const id = ++this.#lastId
    this.#sendRequest({ type: 'call', id, target, event })
    return this.#waitForResponse(id)
  }

  /** Calls `handler` and, like Lambda, kills the process at that handler's timeout. */
  async invoke(handler: HandlerName, event: unknown): Promise<unknown> {
    const response = this.call(handler, event)
    await Promise.race([this.loaded, response])
    return this.#enforceTimeout(handlers[handler].timeoutSeconds, `The ${handler} function`, response)
  }

  /** Makes the process exit after its pending calls. */
  drain(): void {
    this.#sendRequest({ type: 'drain' })
  }

  kill(): void {
    this.#child.kill('SIGKILL')
  }
}

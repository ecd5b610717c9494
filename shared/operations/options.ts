import type { App } from '../definition/app.ts'
import type { Archive } from '../postgres/archive.ts'
import type { StoreOptions } from '../redis/options.ts'

export interface EngineOptions extends StoreOptions {
  /** Called on first use, so that a function which never reads the archive never loads its driver. */
  archive: () => Promise<Archive>
  /** Called on first use. Without it, the runner checks a start's input in place of the caller. */
  app?: (() => Promise<App>) | undefined
  /** The secrets that owners' signing keys derive from: the current one, then any that still overlap with it. */
  webhookSecrets: () => Promise<readonly string[]>
  /** Hosts, addresses and CIDR ranges that result webhooks may reach although they are private. */
  allowedWebhookHosts: readonly string[]
  /** Log the text of a step's exception with its warning. It may quote a payload, so this is for development. */
  logsStepErrors?: boolean | undefined
  /** Runners per node group and shard. */
  maxRunners: number
  /** The function's memory size, which bounds the payloads that one worker holds at once. */
  memoryBytes: number
}

/** One invocation of a worker's function. */
export interface Invocation {
  /** When it will be killed, by `Date.now()`. */
  deadline: number
  /** Asks the worker to take no more work and return. */
  stop?: AbortSignal | undefined
}

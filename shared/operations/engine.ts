import type { App } from '../definition/app.ts'
import type { Archive } from '../postgres/archive.ts'
import { TxyardError } from '../model/errors.ts'
import { ReplyQueue } from '../redis/reply-queue.ts'
import { Store } from '../redis/store.ts'
import type { EngineOptions } from './options.ts'

/** What a process holds open. The operations are functions that take it, so a bundle has only those that it calls. */
export class Engine {
  readonly options: EngineOptions
  readonly store: Store
  readonly replyQueue: ReplyQueue
  /** The `by` of each pipeline's mutex, as a start last learned it from Redis. */
  readonly mutexPaths = new Map<string, string>()
  #archive: Promise<Archive> | undefined
  #app: Promise<App> | undefined

  constructor(options: EngineOptions) {
    this.options = options
    this.store = new Store(options)
    this.replyQueue = new ReplyQueue(this.store)
  }

  archive(): Promise<Archive> {
    this.#archive ??= this.options.archive().catch((error: unknown) => {
      this.#archive = undefined
      throw error
    })
    return this.#archive
  }

  app(): Promise<App> {
    const load = this.options.app
    if (!load) return Promise.reject(new TxyardError('misconfigured', 'This operation needs the app, and has none'))
    this.#app ??= load().catch((error: unknown) => {
      this.#app = undefined
      throw error
    })
    return this.#app
  }

  async close(): Promise<void> {
    this.store.close()
    await (await this.#archive?.catch(() => undefined))?.close()
  }
}

import { Engine } from '../operations/engine.ts'
import { type EngineExtras, readEngineOptions, buildRedisUrl } from './environment.ts'
import type { Env } from './variables.ts'

export interface EngineSource {
  /** The engine to use now. Call it for each operation: a rotated Redis password replaces it. */
  get(): Promise<Engine>
  close(): Promise<void>
}

const recheckIntervalMs = 10_000
/** Longer than any long poll that is still using a replaced engine. */
const drainTimeoutMs = 60_000

export function createEngineSource(env: Env, extras: EngineExtras = {}): EngineSource {
  const openEngines = new Set<Engine>()
  let engine: Engine | undefined
  let enginePromise: Promise<Engine> | undefined
  let checkedAt = 0
  let isClosed = false

  async function refreshEngine(): Promise<Engine> {
    const previousEngine = engine
    if (previousEngine && previousEngine.options.redis.url === (await buildRedisUrl(env))) return previousEngine
    engine = new Engine(await readEngineOptions(env, extras))
    openEngines.add(engine)
    if (previousEngine) setTimeout(() => void closeEngine(previousEngine).catch(() => {}), drainTimeoutMs).unref()
    return engine
  }

  async function closeEngine(each: Engine): Promise<void> {
    if (openEngines.delete(each)) await each.close()
  }

  return {
    get() {
      if (isClosed) return Promise.reject(new Error('This connection has been closed'))
      if (enginePromise && Date.now() - checkedAt < recheckIntervalMs) return enginePromise
      checkedAt = Infinity
      enginePromise = refreshEngine()
      enginePromise.then(
        () => (checkedAt = Date.now()),
        () => (enginePromise = undefined),
      )
      return enginePromise
    },
    async close() {
      isClosed = true
      await enginePromise?.catch(() => {})
      await Promise.all([...openEngines].map(closeEngine))
    },
  }
}

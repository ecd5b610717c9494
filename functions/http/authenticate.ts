import { readOperatorKey } from '../../shared/config/secrets.ts'
import type { Env } from '../../shared/config/variables.ts'
import type { Engine } from '../../shared/operations/engine.ts'
import { findKey } from '../../shared/operations/keys.ts'
import { TxyardError } from '../../shared/model/errors.ts'
import type { Caller } from '../../shared/model/requests.ts'
import { hashKey } from './keys.ts'

/** The maximum time for which a revoked key is still accepted. */
const keyCacheTtlMs = 3000
const keyCacheSize = 10_000

export type Authenticate = (engine: Engine, authorization: string | undefined) => Promise<Caller>

export function createAuthenticator(env: Env): Authenticate {
  const cache = new Map<string, { expiresAt: number; caller: Promise<Caller> }>()

  /** Checks stored keys first, so an instance that serves only clients never reads the root key's secret. */
  async function identifyCaller(engine: Engine, hash: string): Promise<Caller> {
    const storedKey = await findKey(engine, hash)
    if (storedKey) return storedKey.owner === null ? { operator: storedKey.name } : { owner: storedKey.owner }
    const rootKey = await readOperatorKey(env)
    if (rootKey !== undefined && hashKey(rootKey) === hash) return { operator: 'root' }
    throw new TxyardError('unauthorized', 'The API key is unknown or has been revoked')
  }

  return (engine, authorization = '') => {
    const key = /^\s*bearer\s+(\S+)\s*$/i.exec(authorization)?.[1]
    if (key === undefined) throw new TxyardError('unauthorized', 'Send an API key as "Authorization: Bearer KEY"')
    const hash = hashKey(key)
    const now = Date.now()
    const cached = cache.get(hash)
    if (cached && now < cached.expiresAt) return cached.caller

    if (cache.size >= keyCacheSize) cache.clear()
    const caller = identifyCaller(engine, hash)
    cache.set(hash, { expiresAt: now + keyCacheTtlMs, caller })
    // Failed lookups are not cached, so invalid keys cannot evict valid ones.
    caller.catch(() => cache.delete(hash))
    return caller
  }
}

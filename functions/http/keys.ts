import { hash, randomBytes } from 'node:crypto'
import type { ApiKey } from '../../shared/model/requests.ts'

export function generateKey(): string {
  return `txy_${randomBytes(24).toString('hex')}`
}

/** A fast hash is sufficient because a generated key has 192 random bits. */
export function hashKey(key: string): string {
  return hash('sha256', key)
}

/** Creates the stored record of `key`. A null `owner` makes it an operator key. */
export function createKeyRecord(key: string, owner: string | null, name: string): ApiKey {
  const digest = hashKey(key)
  return { id: `key-${hashKey(digest).slice(0, 16)}`, hash: digest, owner, name, createdTime: new Date().toISOString() }
}

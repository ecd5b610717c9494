// API keys are read from Redis, so that requests are served while Postgres is down. Its copy is for a rebuild.
import type { ApiKey } from '../model/requests.ts'
import { readApiKey, readApiKeys, writeApiKey } from '../redis/scripts/admin.ts'
import type { Engine } from './engine.ts'

export async function saveKey(engine: Engine, key: ApiKey): Promise<void> {
  await (await engine.archive()).saveKey(key)
  await writeApiKey(engine.store, key.hash, key)
}

export function findKey(engine: Engine, hash: string): Promise<ApiKey | undefined> {
  return readApiKey(engine.store, hash)
}

export async function listKeys(engine: Engine): Promise<ApiKey[]> {
  return (await readApiKeys(engine.store)).toSorted((a, b) => a.createdTime.localeCompare(b.createdTime))
}

/** The key stops working even if Postgres is down; the error then asks for the call to be repeated. */
export async function revokeKey(engine: Engine, id: string): Promise<boolean> {
  const key = (await listKeys(engine)).find((each) => each.id === id)
  if (key) await writeApiKey(engine.store, key.hash)
  await (await engine.archive()).deleteKey(id)
  return key !== undefined
}

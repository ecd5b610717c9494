import { TxyardError, UnavailableError } from '../model/errors.ts'
import { readList, readInteger, readOptional, readRequired } from './read.ts'
import type { SecretVersion, Stage } from './secrets-manager.ts'
import { type Env, secretVariables, variables } from './variables.ts'

/** A rotated secret is in use everywhere after this long, so the old one must stay valid until then. */
export const secretMaxAgeMs = 300_000
const retryMs = 10_000

type Versions = readonly (SecretVersion | undefined)[]
const cache = new Map<string, { readAt: number; versions: Promise<Versions> }>()

/** While Secrets Manager cannot be reached, the last values read stay in use. */
function readVersions(arn: string, stages: readonly Stage[], maxAgeMs: number): Promise<Versions> {
  const id = `${arn} ${stages.join()}`
  const cached = cache.get(id)
  if (cached && Date.now() - cached.readAt < maxAgeMs) return cached.versions
  const entry = { readAt: Date.now(), versions: fetchVersions() }
  cache.set(id, entry)
  return entry.versions

  async function fetchVersions(): Promise<Versions> {
    try {
      const { fetchSecret } = await import('./secrets-manager.ts')
      const versions: (SecretVersion | undefined)[] = []
      // Sequential: in the reverse order, a rotation between the reads would omit the version that it replaced.
      for (const stage of stages) versions.push(await fetchSecret(arn, stage))
      if (!versions[0]?.text.trim()) throw new Error(`${arn} does not exist or contains no text`)
      return versions
    } catch (cause) {
      if (cached) {
        entry.readAt = Date.now() - maxAgeMs + retryMs
        return cached.versions
      }
      cache.delete(id)
      throw new UnavailableError('A secret could not be read from Secrets Manager', { cause })
    }
  }
}

async function readSecret(arn: string, maxAgeMs = secretMaxAgeMs): Promise<string> {
  const [current] = await readVersions(arn, ['AWSCURRENT'], maxAgeMs)
  return current?.text ?? ''
}

function parseFields(text: string): Record<string, unknown> | undefined {
  try {
    return text.trimStart().startsWith('{') ? (JSON.parse(text) as Record<string, unknown>) : undefined
  } catch {
    return undefined
  }
}

function getField(fields: Record<string, unknown> | undefined, name: string, label: string): string {
  const value = fields?.[name]
  if (typeof value === 'string' || typeof value === 'number') return String(value)
  throw new TxyardError('misconfigured', `The secret of ${label} must be JSON with the field "${name}"`)
}

/** A store's user name and password, if the environment names a secret for it. */
export async function readCredentials(
  env: Env,
  store: 'redis' | 'database',
  maxAgeMs?: number,
): Promise<{ username: string | undefined; password: string } | undefined> {
  const arn = readOptional(env, secretVariables[store])
  if (arn === undefined) return undefined
  const text = await readSecret(arn, maxAgeMs)
  const fields = parseFields(text)
  if (!fields) return { username: undefined, password: text.trim() }
  const username = typeof fields.username === 'string' ? fields.username : undefined
  return { username, password: getField(fields, 'password', secretVariables[store]) }
}

export async function readOperatorKey(env: Env): Promise<string | undefined> {
  const arn = readOptional(env, secretVariables.operatorKey)
  return arn === undefined ? readOptional(env, variables.operatorKey) : (await readSecret(arn)).trim()
}

/** The current master secret, then the previous one while it overlaps. */
export async function readWebhookSecrets(env: Env): Promise<string[]> {
  const literalSecrets = readList(env, variables.webhookSecret)
  if (literalSecrets.length > 0) return literalSecrets
  const arn = readRequired(env, secretVariables.webhookSecret)
  const overlapHours = readInteger(env, variables.webhookOverlapHours, { min: 0, max: 8760, fallback: 168 })
  const [current, previous] = await readVersions(arn, ['AWSCURRENT', 'AWSPREVIOUS'], secretMaxAgeMs)
  const isInOverlap = current && Date.now() - current.createdTime < overlapHours * 3_600_000
  return [current, isInOverlap ? previous : undefined].flatMap((version) => version?.text.trim() || [])
}

/** The app's own secrets, by the name of the variable that the app reads. */
export async function readAppSecrets(env: Env): Promise<Record<string, string>> {
  const sourcesJson = readOptional(env, variables.appSecrets)
  if (sourcesJson === undefined) return {}
  const sources = JSON.parse(sourcesJson) as Record<string, string | { arn: string; field?: string }>
  const entries = Object.entries(sources).map(async ([name, source]): Promise<[string, string]> => {
    const { arn, field: fieldName } = typeof source === 'string' ? { arn: source, field: undefined } : source
    const text = await readSecret(arn)
    return [name, fieldName === undefined ? text : getField(parseFields(text), fieldName, name)]
  })
  return Object.fromEntries(await Promise.all(entries))
}

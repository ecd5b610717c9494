import { randomBytes } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { generateKey } from '../../functions/http/keys.ts'

/** The content of dev.json, which persists between starts. */
export interface DevState {
  clientKey: string
  operatorKey: string
  webhookSecret: string
  redisPassword: string
  /** Reused if free, so that a program which has read dev.env keeps working after a restart. */
  ports: { redis?: number | undefined; postgres?: number | undefined; lambda?: number | undefined }
}

export function createDataDirectory(directory: string): void {
  if (mkdirSync(directory, { recursive: true, mode: 0o700 })) writeFileSync(join(directory, '.gitignore'), '*\n')
}

function writePrivateFile(file: string, text: string): void {
  writeFileSync(`${file}.new`, text, { mode: 0o600, flush: true })
  renameSync(`${file}.new`, file)
}

export function writeDevState(directory: string, state: DevState): void {
  writePrivateFile(join(directory, 'dev.json'), `${JSON.stringify(state, null, 2)}\n`)
}

export function readDevState(directory: string): DevState {
  const file = join(directory, 'dev.json')
  try {
    if (existsSync(file)) return JSON.parse(readFileSync(file, 'utf8')) as DevState
  } catch (cause) {
    throw new Error(`Cannot read ${file}; delete it to get new keys. ${(cause as Error).message}`, { cause })
  }
  return {
    clientKey: generateKey(),
    operatorKey: generateKey(),
    webhookSecret: randomBytes(32).toString('hex'),
    redisPassword: randomBytes(16).toString('hex'),
    ports: {},
  }
}

/** Quotes `value` if necessary, for both a shell and `node --env-file`. */
export function quoteValue(value: string): string {
  return /^[\w%+,./:=@-]*$/.test(value) ? value : `'${value.replaceAll("'", String.raw`'\''`)}'`
}

export function writeEnvFile(directory: string, env: Record<string, string>): void {
  const lines = Object.entries(env).map(([name, value]) => `${name}=${quoteValue(value)}\n`)
  writePrivateFile(join(directory, 'dev.env'), lines.join(''))
}

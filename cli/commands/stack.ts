import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseEnv } from 'node:util'
import { ApiError, type Client, createClient, type StatePage } from '../../shared/client/index.ts'
import { type Env, variables } from '../../shared/config/variables.ts'
import { findTransactions } from '../../shared/operator/find.ts'
import { readFullState } from '../../shared/operator/pages.ts'
import { CommandError } from './exit.ts'

export interface StackOptions {
  url?: string
  apiKey?: string
  dataDir?: string
  json?: boolean
  owner?: string
}

export interface Stack {
  client: Client
  /** The client for a start without `--owner`. Under `txyard dev` it uses the first owner's key. */
  startClient: Client
  isLocal: boolean
}

function createStackClient(url: string, apiKey: string): Client {
  try {
    return createClient({ url, apiKey })
  } catch (error) {
    throw new CommandError('usage', (error as Error).message)
  }
}

function readDevEnv(dataDir = '.txyard'): Env {
  const file = join(dataDir, 'dev.env')
  if (existsSync(file)) return parseEnv(readFileSync(file, 'utf8'))
  throw new CommandError('usage', `No stack is configured: ${file} does not exist`, [
    'Run `txyard dev` in this directory, or specify its --data-dir.',
    'For a deployed stack, set TXYARD_URL and TXYARD_API_KEY.',
  ])
}

/** Flags override the environment, so `--data-dir` selects the local stack even if TXYARD_URL is set. */
export function openStack(options: StackOptions): Stack {
  const env: Env = options.dataDir === undefined ? process.env : {}
  const url = options.url ?? (env.TXYARD_URL || undefined)
  const settings = url === undefined ? readDevEnv(options.dataDir) : options.url === undefined ? env : {}
  const explicitKey = options.apiKey ?? (env.TXYARD_API_KEY || undefined)
  const key = explicitKey ?? settings[variables.operatorKey]
  if (key === undefined) throw new CommandError('usage', 'No key: set TXYARD_API_KEY, or specify --api-key')

  const stackUrl = url ?? settings.TXYARD_URL ?? ''
  return {
    client: createStackClient(stackUrl, key),
    startClient: createStackClient(stackUrl, explicitKey ?? settings.TXYARD_CLIENT_KEY ?? key),
    isLocal: url === undefined,
  }
}

/** Returns the txId of the transaction that `id` identifies. Throws unless there is exactly one match. */
export async function resolveTxId(client: Client, id: string, owner: string | undefined): Promise<string> {
  const matches = (await findTransactions(client, id, owner)).map((summary) => summary.metadata)
  if (matches.length === 1) return matches[0]!.txId
  if (matches.length === 0) {
    const scope = owner === undefined ? '' : ` of ${owner}`
    throw new CommandError('notFound', `No transaction${scope} has the txId, externalId or reference "${id}"`)
  }
  throw new CommandError(
    'usage',
    `"${id}" matches ${matches.length} transactions; specify --owner or one of these txIds`,
    matches.map(
      ({ txId, owner: matchOwner, transactionType, status }) => `${txId}  ${matchOwner}  ${transactionType}  ${status}`,
    ),
  )
}

/** Reads the state without step payloads. Returns undefined for a client key, which can read only the summary. */
export async function readStateIfAllowed(client: Client, txId: string, flowFrom = 0): Promise<StatePage | undefined> {
  try {
    return await readFullState(client, txId, { flowFrom, payloads: false })
  } catch (error) {
    if (error instanceof ApiError && error.code === 'forbidden') return undefined
    throw error
  }
}

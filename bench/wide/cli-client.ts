import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import type { Summary } from '../../dist/shared/index.js'
import { type ClientOptions, type TxyardClient, wrapTransport } from '../systems/txyard/client.ts'

export const cliPath = join(import.meta.dirname, '../../dist/cli/main.js')
const execFileAsync = promisify(execFile)
const flagsByFilterField: Record<string, string> = { externalId: 'external-id' }

function parseSummaryLines(text: string): Summary[] {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line) as Summary)
}

/** Returns a client that runs the `txyard` command once for each call. */
export function createCliClient({ url, keys }: ClientOptions): TxyardClient {
  async function runCommand(key: string, args: string[], input?: unknown): Promise<string> {
    const env = { ...process.env, TXYARD_URL: url, TXYARD_API_KEY: key }
    const command = execFileAsync(process.execPath, [cliPath, ...args, '--json'], { env, maxBuffer: 2 ** 26 })
    command.child.stdin!.end(JSON.stringify(input))
    return (await command).stdout
  }
  return wrapTransport({
    async startTransaction({ transactionType, data }) {
      const args = ['start', transactionType, '-', '--external-id', data.id, '--wait']
      return JSON.parse(await runCommand(keys.client, args, data))
    },
    pollResult: async (txId) => parseSummaryLines(await runCommand(keys.client, ['watch', txId])).at(-1)!,
    wakeTransaction: async (txId, value) =>
      JSON.parse(await runCommand(keys.client, ['switch', txId, 'go', '--value', JSON.stringify(value)])),
    sendEvent: (txId, value) => runCommand(keys.client, ['event', txId, 'item', '--value', JSON.stringify(value)]),
    async listTransactions(filter) {
      const flags = Object.entries(filter).flatMap(([field, value]) => [
        `--${flagsByFilterField[field] ?? field}`,
        `${value}`,
      ])
      return { transactions: parseSummaryLines(await runCommand(keys.operator, ['list', ...flags])) }
    },
    async close() {},
  })
}

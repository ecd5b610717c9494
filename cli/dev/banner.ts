import { randomInt } from 'node:crypto'
import { join, resolve } from 'node:path'
import { styleText } from 'node:util'
import { packageRoot } from '../package.ts'
import { quoteValue } from './data-directory.ts'
import type { Keys } from './keys.ts'
import { webhookReceiverPath } from './webhook-receiver.ts'

export interface BannerOptions {
  url: string
  appFile: string
  dataDirectory: string
  pipelines: string[]
  keys: Keys
}

type SampleCommand = [title: string, command: string]

/** Formats `curl` commands for one transaction. They refer to it by externalId, so they can be pasted unchanged. */
class CommandFormatter {
  readonly #externalId = `INV-${randomInt(100_000, 1_000_000)}`
  readonly #url: string
  readonly #keys: Keys

  constructor({ url, keys }: BannerOptions) {
    this.#url = url
    this.#keys = keys
  }

  #formatCurl(key: string, path: string, options = ''): string {
    const url = quoteValue(`${this.#url}/v1/transactions${path}`)
    return `curl -sS -w '\\n' ${url} -H ${quoteValue(`Authorization: Bearer ${key}`)} ${options}`.trim()
  }

  #formatOperatorCurl(path: string, options?: string): string {
    const query = `externalId=${this.#externalId}&owner=${this.#keys.clients[0]!.owner}`
    return this.#formatCurl(this.#keys.operator, `/external${path}?${query}`, options)
  }

  formatStart(transactionType: string, data: unknown): string {
    const metadata = { externalId: this.#externalId, webhook: this.#url + webhookReceiverPath }
    return this.#formatCurl(
      this.#keys.clients[0]!.key,
      '',
      `-d ${quoteValue(JSON.stringify({ transactionType, data, metadata }))}`,
    )
  }

  formatStatus(query = ''): string {
    return this.#formatCurl(this.#keys.clients[0]!.key, `/external?externalId=${this.#externalId}${query}`)
  }

  formatState(): string {
    return this.#formatOperatorCurl('/state')
  }

  formatSetSwitch(name: string, value: unknown): string {
    return this.#formatOperatorCurl(`/switches/${name}`, `-X PUT -d ${quoteValue(JSON.stringify({ value }))}`)
  }
}

function listSampleCommands(options: BannerOptions): SampleCommand[] {
  const first = new CommandFormatter(options)
  const second = new CommandFormatter(options)
  const result: SampleCommand = [
    'Get the result, which also arrives here as a signed webhook',
    first.formatStatus('&poll=long'),
  ]
  if (resolve(options.appFile) !== join(packageRoot, 'examples/app.ts')) {
    const pipeline = options.pipelines[0]!
    return [
      [`Start ${pipeline}, with the data that it needs`, first.formatStart(pipeline, {})],
      ['Show its state', first.formatState()],
      result,
    ]
  }
  const sender = { name: 'Test', phone: '+15555550100' }
  const order = { amount: 4200, bank: 'south', account: '1', card: 'tok_ok', sender }
  return [
    ['Start a payment', first.formatStart('payment', { amount: 4200, currency: 'EUR' })],
    ['Show that it is sleeping', first.formatStatus()],
    ['Set the switch that it sleeps on', first.formatSetSwitch('haveResult', { paid: true })],
    result,
    ['Start a remittance, against a fake provider', second.formatStart('remittance', order)],
    ['Send its one-time code, and watch the charge and the payout here', second.formatSetSwitch('otp', '004711')],
  ]
}

export function formatBanner(options: BannerOptions): string {
  const { url, appFile, dataDirectory, pipelines, keys } = options
  const rows = [
    ['Console', `${url}/console`],
    ['App', `${appFile}: ${pipelines.join(', ')}`],
    ...keys.clients.map(({ owner, key }) => ['Client key', `${key} (owner ${owner})`]),
    ['Operator key', keys.operator],
    ['Environment', join(dataDirectory, 'dev.env')],
  ]
  return [
    `\n${styleText('bold', 'txyard is running at')} ${styleText('cyan', url)}\n`,
    ...rows.map(([name, value]) => `  ${styleText('dim', name!.padEnd(13))} ${value}`),
    '\nPaste these into another terminal:\n',
    ...listSampleCommands(options).map(
      ([title, line], index) => `${styleText('dim', `${index + 1}. ${title}`)}\n${line}\n`,
    ),
    'Saving the app reloads it. Ctrl-C stops, and keeps the data.\n',
  ].join('\n')
}

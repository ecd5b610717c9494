import { parseUntrustedJson } from '../../shared/model/json.ts'
import { CommandError } from './exit.ts'
import { readJson } from './input.ts'
import { print, printJson } from './output.ts'
import { resolveTxId, type Stack, type StackOptions } from './stack.ts'

export interface SwitchOptions extends StackOptions {
  text?: string
  value?: string
  file?: string
  delete?: boolean
  eventId?: string
}

/** Rejects an argument that could be a string or a JSON literal, because a step distinguishes `true` from `"true"`. */
function parseValueArgument(argument: string): unknown {
  const trimmed = argument.trim()
  if (/^[[{"]/.test(trimmed)) return parseUntrustedJson(trimmed, 'The value')

  const isNumber = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(trimmed)
  if (!isNumber && !/^(true|false|null|)$/i.test(trimmed)) return argument
  const json = isNumber ? trimmed.replace(/^\+?(-?)0*(?=\d)/, '$1') : trimmed.toLowerCase()
  const isDeletion = json === 'null' || json === ''
  throw new CommandError('usage', `The value "${trimmed}" is ambiguous. Use one of these options:`, [
    `--text ${trimmed || "''"}   for the text "${trimmed}"`,
    isDeletion
      ? '--delete   to delete the switch'
      : `--value ${json}   for the ${isNumber ? 'number' : 'boolean'} ${json}`,
  ])
}

/** Returns undefined if no value is given. */
async function readValue(argument: string | undefined, options: SwitchOptions): Promise<unknown> {
  if (
    [argument, options.text, options.value, options.file, options.delete].filter((source) => source !== undefined)
      .length > 1
  ) {
    throw new CommandError('usage', 'Specify one value: an argument, --text, --value, --file or --delete')
  }
  if (argument !== undefined) return argument === '-' ? readJson('-') : parseValueArgument(argument)
  if (options.value !== undefined) return parseUntrustedJson(options.value, '--value')
  if (options.file !== undefined) return readJson(options.file)
  return options.delete ? null : options.text
}

export async function readOrSetSwitch(
  { client }: Stack,
  options: SwitchOptions,
  id: string,
  name: string,
  argument?: string,
): Promise<void> {
  const value = await readValue(argument, options)
  const txId = await resolveTxId(client, id, options.owner)
  if (value === undefined) {
    const current = (await client.getSwitch(txId, name)) ?? null
    return printJson(options.json ? { value: current } : current)
  }

  const result = await client.setSwitch(txId, name, value, { eventId: options.eventId })
  if (options.json) printJson(result)
  else if (result.changed)
    print(`${value === null ? 'Deleted' : 'Set'} ${name}, which woke ${result.woke ? 'the transaction' : 'nothing'}`)
  else print(`No change: ${name} already has this value${options.eventId ? ', or has seen this event' : ''}`)
}

export async function sendEvent(
  { client }: Stack,
  options: SwitchOptions,
  id: string,
  name: string,
  argument?: string,
): Promise<void> {
  const value = await readValue(argument, options)
  if (value === undefined) throw new CommandError('usage', 'Specify a value: an argument, --text, --value or --file')
  const txId = await resolveTxId(client, id, options.owner)
  const result = await client.sendEvent(txId, name, value, { eventId: options.eventId })
  if (options.json) printJson(result)
  else if (result.queued) print(`Sent ${name}, which woke ${result.woke ? 'the transaction' : 'nothing'}`)
  else print(`Not sent: ${name} has already received this event id`)
}

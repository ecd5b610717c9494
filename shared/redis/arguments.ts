// How a script's arguments are encoded. lua/includes/call.lua reads them.
import { separator } from '../model/fields.ts'

export type Argument = string | number

/** What an argument costs Redis besides its text, in characters. It keeps a batch to about 6,000 arguments. */
const argumentOverhead = 80

export function encodeFlag(flag: unknown): Argument {
  return flag ? '1' : ''
}

/** Appends a counted list. */
export function pushList(args: Argument[], values: readonly Argument[]): Argument[] {
  args.push(values.length)
  for (const value of values) args.push(value)
  return args
}

/** Appends a counted list of names and values. */
export function pushFields(args: Argument[], fields: ReadonlyMap<string, Argument>): Argument[] {
  args.push(fields.size * 2)
  fields.forEach((value, name) => args.push(name, value))
  return args
}

export function measureArguments(args: readonly Argument[]): number {
  let length = args.length * argumentOverhead
  for (const arg of args) if (typeof arg === 'string') length += arg.length
  return length
}

/** Fields as one argument, in the format of lua/includes/journal.lua. */
export function packJournalFields(fields: ReadonlyMap<string, string>): string {
  let packed = ''
  fields.forEach((value, name) => (packed += separator + name + separator + value))
  return packed
}

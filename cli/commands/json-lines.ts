import { createReadStream } from 'node:fs'
import type { TextDecoder } from 'node:util'
import { CommandError } from './exit.ts'
import { createInputDecoder, maxInputBytes } from './input.ts'

export interface Line {
  /** From 1. */
  number: number
  text: string
  /** How much of the file had been read. */
  readBytes: number
}

/** A CR at the end of a chunk may be followed by LF in the next. */
const lineEndPattern = /\r?\n|\r(?!$)/

/** Streams the lines of `file`, or of stdin if it is `-`, that are not blank. */
export async function* readLines(file: string): AsyncGenerator<Line> {
  const label = file === '-' ? 'stdin' : file
  let decoder: TextDecoder | undefined
  let [number, readBytes, rest] = [0, 0, '']

  function* splitLines(chunk: Buffer | undefined): Generator<Line> {
    const texts = (rest + (decoder?.decode(chunk, { stream: chunk !== undefined }) ?? '')).split(lineEndPattern)
    rest = chunk ? texts.pop()! : ''
    for (const text of texts) {
      if (++number === 1 && text.trimStart().startsWith('[')) {
        throw new Error(`it is a JSON array, not JSON Lines; \`jq -c '.[]'\` converts it`)
      }
      if (text.trim() !== '') yield { number, text, readBytes }
    }
    if (rest.length > maxInputBytes) throw new Error('a line is too long')
  }

  try {
    for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
      decoder ??= createInputDecoder(chunk)
      readBytes += chunk.length
      yield* splitLines(chunk)
    }
    yield* splitLines(undefined)
  } catch (error) {
    const position = number > 1 ? ` after line ${number}` : ''
    throw new CommandError('usage', `Cannot read ${label}${position}: ${(error as Error).message}`)
  }
}

import { LimitError, TxyardError, UnavailableError } from '../model/errors.ts'
import { computeDigest } from '../model/ids.ts'
import { toCanonicalJson, encodeValue, formatBytes, parseJson } from '../model/json.ts'
import { limits } from '../model/limits.ts'
import { checkSwitchName } from '../model/names.ts'
import type { Caller, SwitchResult, SwitchWrite } from '../model/requests.ts'
import { type EncodedSwitch, type EventOrigin, readSwitch, writeSwitch } from '../redis/scripts/switches.ts'
import { createByteLimitError } from './access.ts'
import type { Engine } from './engine.ts'
import { runWithRestore } from './restore.ts'
import { runValidatedWrite } from './validate-write.ts'

/** A short value that is not an object has only one form, so it is its own digest. */
const maxUnhashedLength = 16

export function encodeSwitch(name: string, value: unknown): EncodedSwitch {
  const text = encodeValue(value, `The value of the switch "${checkSwitchName(name)}"`, limits.switchBytes)
  if (text === 'null') return { text: '', digest: '' }
  const isOwnDigest = text.length <= maxUnhashedLength && !text.includes('{')
  return { text, digest: isOwnDigest ? text : computeDigest(toCanonicalJson(parseJson(text))) }
}

/** Throws if a script's `status` refuses the use of the switch `name`. */
export function assertSwitchAccepted(status: string, txId: string, name: string): void {
  switch (status) {
    case 'forbidden':
      throw new TxyardError('forbidden', `The switch "${name}" is not among this pipeline's clientSwitches`)
    case 'tooManySwitches':
      throw new LimitError(
        `"${name}" would pass the limit of ${limits.switchesPerTransaction} switches per transaction`,
      )
    case 'tooMuchState':
      throw new LimitError(`"${name}" would pass the limit of ${formatBytes(limits.stateBytes)} of state`, 'too_large')
    case 'tooManyBytes':
      throw createByteLimitError(`The owner of ${txId}`)
  }
}

export function createBufferFullError(webhook: string): UnavailableError {
  return new UnavailableError(`The event buffer of the webhook "${webhook}" is full`)
}

export async function setSwitch(
  engine: Engine,
  txId: string,
  { name, value, eventId, version }: SwitchWrite,
  caller: Caller,
  origin?: EventOrigin,
): Promise<SwitchResult> {
  const write = { name, value: encodeSwitch(name, value), eventId, version, origin }
  const outsideWrite = { kind: 'switch', name, text: write.value.text } as const
  const { status, changed, woke } = await runValidatedWrite(engine, txId, caller, outsideWrite, (isValidated) =>
    writeSwitch(engine.store, txId, caller, write, isValidated),
  )
  if (status === 'bufferFull') throw createBufferFullError(origin!.webhook)
  assertSwitchAccepted(status, txId, name)
  return { changed, woke }
}

export async function getSwitch(engine: Engine, txId: string, name: string, caller: Caller): Promise<unknown> {
  checkSwitchName(name)
  const { status, text } = await runWithRestore(engine, txId, caller, () =>
    readSwitch(engine.store, txId, caller, name),
  )
  assertSwitchAccepted(status, txId, name)
  return text && parseJson(text)
}

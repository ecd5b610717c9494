import { closeSync, openSync } from 'node:fs'
import { devNull } from 'node:os'
import { findCause } from './error-causes.ts'

export function findDescriptorError(error: unknown): Error | undefined {
  return findCause(error, ({ code }) => code === 'EMFILE' || code === 'ENFILE')
}

/** Throws EMFILE or ENFILE if this process cannot open a file descriptor. */
export function checkDescriptorAvailable(): void {
  try {
    closeSync(openSync(devNull, 'r'))
  } catch (error) {
    if (findDescriptorError(error)) throw error
  }
}

// The IPC messages between the main process of `txyard dev` and an instance.
import type { HandlerName } from '../../functions/catalog.ts'

/** A function that an instance can run. `api` selects the HTTP function by the event's route. */
export type CallTarget = HandlerName | 'api'

/** Requests arrive in order, so an instance receives every earlier `call` before a `drain`. */
export type InstanceRequest = { type: 'call'; id: number; target: CallTarget; event: unknown } | { type: 'drain' }

export interface InstanceResponse {
  id: number
  result?: unknown
  error?: { message: string; stack?: string | undefined }
}

/** The id of the response that an instance sends after loading the app. Its result is an `AppOutline`. */
export const loadResponseId = 0

import type { State, Stats, Summary } from '../model/views.ts'

/** One page of a transaction's state, limited to the maximum response size. */
export interface StatePage extends State {
  /** The paths of values that exceeded the response size, such as `switches.NAME.value`. Each is null or empty. */
  omitted?: string[]
}

export interface ApiStats extends Stats {
  /** Whether an operator key may start a transaction, as it may under `txyard dev`. */
  operatorStart: boolean
}

export interface KeyInfo {
  id: string
  /** Null for an operator key. */
  owner: string | null
  name: string
  createdTime: string
}

export interface NewKey extends KeyInfo {
  /** Returned only once; only its hash is stored. */
  key: string
}

/** The body of a result webhook. */
export interface WebhookEvent<Data = unknown> extends Summary<Data> {
  eventType: 'complete' | 'progressReport'
  eventTime: string
}

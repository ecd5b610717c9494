// The progress of the app's schedules: lua/schedules/.
import { separator, toFields } from '../../model/fields.ts'
import type { Store } from '../store.ts'

const scheduleShard = 0

/** lua/includes/schedules.lua describes the fields. */
export interface ScheduleState {
  name: string
  handledTime: number
  nextTime?: number
  lastTxId?: string
  skippedCount: number
}

export interface ScheduleProgress {
  handledTime: number
  txId: string | undefined
  skippedCount: number
  nextTime: number | undefined
  /** Ends the claim. Infinity is never. */
  dueTime: number | undefined
}

function decodeState([name, text]: readonly string[]): ScheduleState {
  return { ...(JSON.parse(text!) as ScheduleState), name: name! }
}

export async function claimSchedules(store: Store): Promise<ScheduleState[]> {
  return (await store.call('schedules/claim', scheduleShard)).map((packed) => decodeState(packed.split(separator)))
}

/** Resolves to false if the schedule has been removed, or another sweeper has continued from `state`. */
export async function recordSchedule(store: Store, state: ScheduleState, progress: ScheduleProgress): Promise<boolean> {
  const { handledTime, txId = '', skippedCount, nextTime = '', dueTime = '' } = progress
  const args = [state.name, state.handledTime, handledTime, txId, skippedCount, nextTime]
  args.push(dueTime === Infinity ? 'never' : dueTime)
  return (await store.callItem('schedules/record', scheduleShard, args))[0] === 'ok'
}

export async function readSchedules(store: Store): Promise<ScheduleState[]> {
  return [...toFields(await store.call('schedules/read', scheduleShard))].map(decodeState)
}

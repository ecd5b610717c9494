import { getRandomPart } from '../model/ids.ts'
import type { Caller, WaitOptions } from '../model/requests.ts'
import { buildSummary, isOffloaded } from '../model/summary.ts'
import { isFinal, type Summary } from '../model/views.ts'
import type { Listener } from '../redis/reply-queue.ts'
import { watchTransaction } from '../redis/scripts/transactions.ts'
import { requireShard } from './access.ts'
import type { Engine } from './engine.ts'
import { completeSummaries } from './read.ts'
import { runWithRestore } from './restore.ts'

/** A long poll registers again this often, in case its reply was lost. */
const maxWatchMs = 5000

export interface LongPoll {
  txId: string
  /** Set for a client key. */
  owner: string | undefined
  afterSequence: number | undefined
  deadline: number
}

function endsWait({ metadata: { status, sequenceOfUpdate } }: Summary, afterSequence: number | undefined): boolean {
  return isFinal(status) || (afterSequence === undefined ? status === 'stuck' : sequenceOfUpdate > afterSequence)
}

/** For how long a long poll with this deadline registers. */
export function getWatchMs(deadline: number): number {
  return Math.ceil(Math.max(Math.min(deadline - Date.now(), maxWatchMs), 0))
}

/** `isRegistered` says that Redis already has the long poll, as after a start. */
export async function continueLongPoll(
  engine: Engine,
  listener: Listener,
  { txId, owner, afterSequence, deadline }: LongPoll,
  isRegistered: boolean,
): Promise<Summary> {
  for (; ; isRegistered = true) {
    if (isRegistered) {
      const reply = await listener.receive(getWatchMs(deadline))
      const summary = reply && reply.length > 1 && reply[0] === txId && !isOffloaded(reply) && buildSummary(reply)
      if (summary && endsWait(summary, afterSequence) && (!owner || summary.metadata.owner === owner)) return summary
    }
    const watch = { owner, replyQueue: engine.replyQueue.id, afterSequence, waitMs: getWatchMs(deadline) }
    const { values } = await runWithRestore(engine, txId, { owner }, () => watchTransaction(engine.store, txId, watch))
    const summary = buildSummary((await completeSummaries(engine, [txId], [values]))[0]!)
    if (watch.waitMs === 0 || endsWait(summary, afterSequence)) return summary
  }
}

/** The summary once it is final or stuck, or past `after`; at the timeout, the summary as it is. */
export async function waitForSummary(
  engine: Engine,
  txId: string,
  { owner }: Caller,
  { timeoutMs, after }: WaitOptions,
): Promise<Summary> {
  using listener = engine.replyQueue.listen(requireShard(engine, txId), getRandomPart(txId))
  return await continueLongPoll(
    engine,
    listener,
    { txId, owner, afterSequence: after, deadline: Date.now() + timeoutMs },
    false,
  )
}

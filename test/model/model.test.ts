import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { createExecutor } from './execute.ts'

/** For a longer search: MODEL_RUNS=2000 MODEL_SEED=7 npx vitest run test/model/model */
const numRuns = Number(process.env.MODEL_RUNS ?? 35)
const seed = Number(process.env.MODEL_SEED ?? 1)

const index = fc.nat(2)
const runIndex = fc.constantFrom(0, 0, 0, 2, 2, 4, 1, 3, 5)
const name = fc.constantFrom('a', 'a', 'b')
const value = fc.constantFrom(1, 2, 'two words', null)
const selectRarely = (values) => fc.constantFrom(...values.map(() => undefined), undefined, undefined, ...values)
const sleep = fc.record({
  type: fc.constant('sleep'),
  wakeSwitches: fc.constantFrom(['a'], ['a'], ['a', 'b'], []),
  hours: fc.nat(2),
})
const otherStep = fc.record({ type: fc.constantFrom('continue', 'enqueue', 'markStuck', 'finish', 'finish') })

function defineOperation(weight, method, ...args) {
  return { weight, arbitrary: fc.tuple(fc.tuple(fc.constant(method), ...args)) }
}

function defineSequence(weight, listOperations) {
  return { weight, arbitrary: fc.tuple(index, sleep).map((args) => listOperations(...args)) }
}

const operations = fc.oneof(
  defineOperation(2, 'start', fc.constantFrom(0, 1, 2, 4)),
  defineOperation(9, 'claim', fc.constantFrom(1, 3)),
  defineOperation(3, 'readSwitch', runIndex, name, fc.boolean()),
  defineOperation(2, 'setOwnSwitch', runIndex, name, value),
  defineOperation(2, 'storeValue', runIndex),
  defineOperation(8, 'commit', runIndex, sleep, fc.boolean()),
  defineOperation(6, 'commit', runIndex, otherStep, fc.constantFrom(false, false, true)),
  defineOperation(2, 'loseLease', index),
  defineOperation(9, 'setSwitch', index, name, value, selectRarely(['e1', 'e2']), selectRarely([1, 2])),
  defineOperation(1, 'getSwitch', index, name),
  defineOperation(2, 'watch', index),
  defineOperation(2, 'control', index, fc.constantFrom('cancel', 'wake', 'resume', 'abort')),
  defineOperation(2, 'advanceHour'),
  defineOperation(2, 'deliverWebhooks', fc.boolean()),
  defineOperation(8, 'claimSave', fc.constantFrom(true, true, false)),
  defineOperation(3, 'save', index),
  defineOperation(4, 'evict'),
  defineOperation(4, 'fetchRecord', index, fc.boolean()),
  defineOperation(3, 'restoreRecord', index),
  defineOperation(6, 'resend', fc.nat(4)),
  // Random orders rarely contain these: a restore and another offload behind a suspended restorer, a write between a
  // save and its eviction, a resend after another caller's write, and a stale runner beside its successor.
  defineSequence(2, (txIndex, nextStep) => [
    ['fetchRecord', txIndex, false],
    ['control', txIndex, 'wake'],
    ['claim', 3],
    ['commit', 0, nextStep],
    ['claimSave', true],
    ['restoreRecord', 0],
  ]),
  defineSequence(1, (txIndex) => [
    ['control', txIndex, 'abort'],
    ['claimSave', true],
    ['setSwitch', txIndex, 'b', 'late'],
    ['evict'],
  ]),
  defineSequence(1, (txIndex) => [
    ['setSwitch', txIndex, 'a', 1],
    ['setSwitch', txIndex, 'a', 2],
    ['resend', 1],
  ]),
  defineSequence(1, (_, nextStep) => [
    ['claim', 1],
    ['loseLease', 0],
    ['claim', 1],
    ['readSwitch', 3, 'a', false],
    ['setOwnSwitch', 3, 'a', 1],
    ['storeValue', 3],
    ['commit', 3, nextStep],
  ]),
)

test(
  'the scripts agree with the reference model after every operation, in any order',
  { timeout: 5000 * numRuns + 60_000 },
  async () => {
    const { execute, coverage } = await createExecutor()
    const property = fc.asyncProperty(fc.array(operations, { maxLength: 100, size: 'max' }), (sequences) =>
      execute([['start', 0], ['start', 1], ...sequences.flat()]),
    )
    await fc.assert(property, { seed, numRuns, includeErrorInReport: true })

    expect([...coverage].toSorted()).toEqual([
      'cancel before a commit',
      'change after the claim',
      'deep sleeper woken',
      'finish without a read',
      'late archiver',
      'late restorer',
      'long poll reply',
      'own write refused',
      'rerun at once',
      'stale commit',
      'stale field write',
      'stale progress report',
      'stale switch read',
      'stale switch write',
      'write to an evicted transaction',
    ])
  },
)

import { expect, test } from 'vitest'
import { createExecutor } from './execute.ts'

/** Two transactions share a lease. The runner writes and finishes both without reading, unless one is modified. */
const runnerOperations = [
  ['claim', 2],
  ['commit', 0, { type: 'continue' }],
  ['commit', 0, { type: 'finish' }],
  ['commit', 0, { type: 'finish' }],
  ['claimSave', false],
  ['save', 0],
  ['evict'],
]
const outsideWrites = {
  switch: ['setSwitch', 0, 'a', 1],
  'event id alone': ['setSwitch', 0, 'a', null, 'e1', 2],
  cancel: ['control', 0, 'cancel'],
  'long poll': ['watch', 0],
  'lease expiry': ['loseLease', 0],
  'repeated start': ['start', 4],
}

function listInsertions(operations, operation, firstIndex = 0) {
  const indexes = Array.from({ length: operations.length + 1 }, (_, index) => index).slice(firstIndex)
  return indexes.map((index) => operations.toSpliced(index, 0, operation))
}

test.each(Object.keys(outsideWrites))(
  'the outside write "%s" is kept at every index of a run that does not read, alone and before a switch write',
  { timeout: 120_000 },
  async (name) => {
    const { execute, coverage } = await createExecutor()
    const write = outsideWrites[name]
    const laterWrite = ['setSwitch', 0, 'a', 2, 'e1', 1]
    for (const single of listInsertions(runnerOperations, write)) {
      for (const order of [single, ...listInsertions(single, laterWrite, single.indexOf(write) + 1)]) {
        await execute([['start', 0], ['start', 4], ...order]).catch((cause) => {
          throw new Error(`The order ${JSON.stringify(order)} failed`, { cause })
        })
      }
    }
    expect(coverage).toContain('finish without a read')
  },
)

import { expect, test } from 'vitest'
import { decodeCursor, decodeEntry, encodeCursor, encodeEntry } from '../../shared/interpreter/encoding.ts'

const undo = { entry: 1, phase: 'rollback', pipeline: 'pay', index: 0, parent: 0 }

test('every value of a cursor has its index, and an absent one stays absent', () => {
  const frames = [{ entry: 0, pipeline: 'pay', index: 1, input: 'transactionInput', enteredAt: 5 }]
  const step = { entry: 2, enteredAt: 6, onceFrom: 0, startedAt: 7, outcomeUnknown: true, failures: 3, error: 'no' }
  const rest = { node: 'n', note: '', undo, ending: { status: 'failed' }, irreversible: 'begun', unchecked: true }
  const complete = { frames, step, entryCount: 3, input: 'output:1', ...rest }
  const head = '[[0,"pay",1,"transactionInput",5]]'
  const text = `[${head},[2,6,0,7,true,3,"no"],3,"output:1","n","",${JSON.stringify(undo)},{"status":"failed"},"begun",true]`
  expect(encodeCursor(complete)).toBe(text)
  expect(decodeCursor(text)).toEqual(complete)

  const ended = { frames, entryCount: 3, input: 'txOutput' }
  const short = `[${head},null,3,"txOutput"]`
  expect(encodeCursor(ended)).toBe(short)
  expect(decodeCursor(short)).toEqual(ended)
})

test('every value of a flow entry has its index, and an absent one stays absent', () => {
  const usual = { parent: 0, index: 1, times: [5, 6, 7], input: 'output:1' }
  const rare = { sleeps: 2, once: [0, 1], note: 'x', previous: undo, status: 'failed', pipeline: 'p', phase: 'abandon' }
  const complete = { ...usual, output: 'output:2', node: 'n', ...rare, undoes: 1, failures: 3, error: 'no' }
  const head = '0,1,[5,6,7],"output:1"'
  const text = `[${head},"output:2","n",2,[0,1],"x",${JSON.stringify(undo)},"failed","p","abandon",1,3,"no"]`
  expect(encodeEntry(complete)).toBe(text)
  expect(decodeEntry(text)).toEqual(complete)

  const short = `[${head},null,"n"]`
  expect(encodeEntry({ ...usual, node: 'n' })).toBe(short)
  expect(decodeEntry(short)).toEqual({ ...usual, node: 'n' })
})

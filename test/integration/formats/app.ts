import { awaitGo, createPipeline, createStep } from '../../support/engine.ts'

/** The app that a fixture was written with. If `isWriting`, steps stop in the states that the fixture records. */
export function createFixtureApp(isWriting: boolean, rollbacks: string[] = [], idempotencyKeys: string[] = []) {
  const charge = createStep(
    'charge',
    async (s) => {
      await s.addReference(`ref:${s.externalId ?? s.txId}`)
      return s.succeeded({ ...s.input, charged: await s.once('charge', () => (isWriting ? 'then' : 'now')) })
    },
    { rollback: (s) => void rollbacks.push(`${s.externalId} ${s.output.charged}`) },
  )
  const hangs = createStep('hangs', async (s) => {
    const called = await s.once('call', () => (isWriting ? 'then' : 'now'))
    idempotencyKeys.push(s.idempotencyKey('call'))
    await s.progressReport('called')
    return isWriting ? new Promise(() => {}) : s.succeeded({ called, wokeBy: s.wokeBy })
  })
  return {
    pipelines: [
      createPipeline('succeeds', [charge]),
      createPipeline('fails', [charge, createStep('fail', (s) => s.failed('declined'))]),
      createPipeline('aborts', [charge, createStep('abort', (s) => s.aborted('given up'))]),
      createPipeline('waits', [charge, awaitGo], { throttle: { concurrency: 5 } }),
      createPipeline('elsewhere', [charge, awaitGo], { nodeGroup: 'other' }),
      createPipeline('naps', [charge, { stepType: 'util/delay', min: 86_400_000, max: 86_400_000 }]),
      createPipeline('sticks', [
        charge,
        createStep('stick', (s) => (isWriting ? s.stuck('look at it') : s.succeeded())),
      ]),
      createPipeline('hangs', [hangs]),
      createPipeline('family', [
        { stepType: 'util/parallel', pipeline: 'waits', over: 'items', onFailure: 'continue' },
      ]),
    ],
    settings: { evictAfter: '1h', deepSleepAfter: '1h', webhookRetries: ['1d'] },
  }
}

export const edgeCaseData = { text: 'a\u0000b \ud800 é', empty: [], large: 12345678901234567890n }
export const fixtureKey = {
  id: 'key-1',
  hash: 'ab',
  owner: 'acme',
  name: 'shop',
  createdTime: '2027-01-01T00:00:00.000Z',
}

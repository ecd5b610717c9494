import { context, SpanStatusCode, trace } from '@opentelemetry/api'
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks'
import { TracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace'
import { expect, test } from 'vitest'
import { awaitGo, createPipeline, startTestEngine, createStep } from '../../support/engine.ts'

const exporter = new InMemorySpanExporter()
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable())
trace.setGlobalTracerProvider(new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] }))

const listSpans = (txId) => exporter.getFinishedSpans().filter((span) => span.attributes['txyard.tx_id'] === txId)

test('each run of a step is a span under the one that started its transaction, across a sleep', async () => {
  const client = await startTestEngine({ pipelines: [createPipeline('go', [awaitGo])] })
  const caller = trace.getTracer('test').startSpan('caller')
  const txId = await context.with(trace.setSpan(context.active(), caller), () => client.startTransaction('go'))
  await client.waitUntilAsleep(txId)
  await client.setSwitch(txId, 'go', true)
  expect(await client.waitForFinalStatus(txId)).toBe('success')

  const { traceId, spanId } = caller.spanContext()
  const run = ['await-go', traceId, spanId]
  expect(
    listSpans(txId).map((span) => [span.name, span.spanContext().traceId, span.parentSpanContext?.spanId]),
  ).toEqual([run, run])
})

test('a run that throws is an error span, and one without a caller starts a trace', async () => {
  let runCount = 0
  const flaky = createStep(
    'flaky',
    (s) => {
      if (runCount++ === 0) throw new Error('not yet')
      return s.succeeded()
    },
    { backoff: { initial: 1, max: 2 } },
  )
  const client = await startTestEngine({ pipelines: [createPipeline('flaky', [flaky])] })
  const { metadata } = await client.runTransaction('flaky')
  expect(listSpans(metadata.txId).map((span) => [span.status.code, span.parentSpanContext])).toEqual([
    [SpanStatusCode.ERROR, undefined],
    [SpanStatusCode.UNSET, undefined],
  ])
})

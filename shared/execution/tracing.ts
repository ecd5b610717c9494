import { context, ProxyTracerProvider, SpanStatusCode, trace, type TracerProvider } from '@opentelemetry/api'
import type { Task } from '../interpreter/cursor.ts'
import type { Outcome } from '../interpreter/outcome.ts'
import type { LeasedTransaction } from './leased-transaction.ts'

const noProvider = new ProxyTracerProvider().getDelegate()

function getProvider(): TracerProvider & { forceFlush?: () => Promise<void> } {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegate()
}

/** Whether the app has registered an OpenTelemetry SDK. Without one, a step pays nothing for tracing. */
export function isTracing(): boolean {
  return getProvider().constructor !== noProvider.constructor
}

/** Lambda freezes a runner that has returned, with any spans that it has not sent. */
export async function flushSpans(): Promise<void> {
  await getProvider().forceFlush?.()
}

/** Runs a step in a span, under the span that started its transaction however long ago. */
export function runInSpan(tx: LeasedTransaction, task: Task, run: () => Promise<Outcome>): Promise<Outcome> {
  const [, traceId, spanId, flags] = tx.fields.get('traceparent')?.split('-') ?? []
  const caller = traceId && spanId && { traceId, spanId, traceFlags: parseInt(flags!, 16), isRemote: true }
  const parent = caller ? trace.setSpanContext(context.active(), caller) : context.active()
  const attributes = {
    'txyard.tx_id': tx.txId,
    'txyard.owner': tx.owner,
    'txyard.pipeline': task.pipeline,
    'txyard.phase': task.phase,
    'txyard.woke_by': tx.fields.get('wokeBy') ?? 'start',
  }
  const options = { attributes, root: !caller }
  return trace.getTracer('txyard').startActiveSpan(task.definition.stepType, options, parent, async (span) => {
    try {
      const outcome = await run()
      span.setAttribute('txyard.outcome', outcome.kind)
      if (outcome.kind === 'error' || outcome.kind === 'stuck') span.setStatus({ code: SpanStatusCode.ERROR })
      return outcome
    } finally {
      span.end()
    }
  })
}

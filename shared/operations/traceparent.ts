import { context, trace } from '@opentelemetry/api'

/** The W3C header for the active span, if there is one. */
export function getActiveTraceparent(): string | undefined {
  const span = trace.getSpanContext(context.active())
  if (!span || !trace.isSpanContextValid(span)) return undefined
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`
}

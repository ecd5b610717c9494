const maxDepth = 4
/** The codes and names with which Node, undici and common HTTP clients report a request that got no complete response. */
const interruptions = new Set([
  'ECONNRESET',
  'ECONNABORTED',
  'EPIPE',
  'ETIMEDOUT',
  'ESOCKETTIMEDOUT',
  'UND_ERR_SOCKET',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
  'TimeoutError',
  'AbortError',
])

/** The first match in `error`, among its causes, or in the AggregateError of a host with several addresses. */
export function findCause(
  error: unknown,
  isMatch: (cause: NodeJS.ErrnoException) => boolean,
  depth = 0,
): Error | undefined {
  if (!(error instanceof Error) || depth > maxDepth) return undefined
  if (isMatch(error)) return error
  const nested: unknown[] = error instanceof AggregateError ? error.errors : [error.cause]
  return nested.map((each) => findCause(each, isMatch, depth + 1)).find(Boolean)
}

/** Whether `error` says that a request was interrupted, so that its receiver may still be processing it. */
export function isInterruptedRequest(error: unknown): boolean {
  return findCause(error, ({ code, name }) => interruptions.has(code!) || interruptions.has(name)) !== undefined
}

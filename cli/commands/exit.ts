export const exitCodes = {
  error: 1,
  usage: 2,
  notFound: 3,
  conflict: 4,
  denied: 5,
  unavailable: 6,
  unsuccessful: 7,
  stuck: 8,
  timeout: 9,
} as const

export const exitCodeHelp = `Exit codes:
  0  success                        5  invalid key or insufficient permission
  1  failure, possibly partial      6  the stack is unavailable
  2  invalid arguments or input     7  the awaited transaction did not succeed
  3  not found                      8  the awaited transaction is stuck
  4  status or externalId conflict  9  the wait timed out`

/** Ends a command with `message` and the exit code of `kind`. */
export class CommandError extends Error {
  override readonly name: string = 'CommandError'
  readonly kind: keyof typeof exitCodes
  /** Lines to print under the message. */
  readonly hints: readonly string[]

  constructor(kind: keyof typeof exitCodes, message: string, hints: readonly string[] = []) {
    super(message)
    this.kind = kind
    this.hints = hints
  }
}

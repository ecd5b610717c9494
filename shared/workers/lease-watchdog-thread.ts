import type { EncodedRequest } from '../redis/connection.ts'

export interface WatchedLease {
  runner: string
  leaseMs: number
  /** Shared memory: when the runner last received a renewal, by `Date.now()`. */
  renewedAt: Float64Array
  /** How long the event loop may be blocked by code that cannot be identified. */
  longestTimeoutMs: number
  renewal: EncodedRequest
}

export type WatchdogMessage = { type: 'watch'; lease: WatchedLease } | { type: 'unwatch'; runner: string }

/** What the main thread is executing. `callId` is 0 outside a step. */
export interface Blocker {
  callId: number
  timeoutMs: number
  renewal: EncodedRequest
}

/**
 * The watchdog's thread. It is started from its source text, since a bundle has no file for it, so it must use nothing
 * outside its body. `probeName` is the global function of the main thread that returns a runner's Blocker.
 */
export function runWatchdogThread(probeName: string): void {
  const { parentPort } = process.getBuiltinModule('node:worker_threads')
  const timers = new Map<string, NodeJS.Timeout>()

  /** The inspector interrupts running JavaScript to evaluate this. In a native call it replies when the call returns. */
  function identifyBlocker(runner: string, onResult: (blocker: Blocker | undefined) => void): void {
    const session = new (process.getBuiltinModule('node:inspector').Session)()
    session.connectToMainThread()
    const expression = `globalThis[Symbol.for('${probeName}')]?.('${runner}')`
    session.post('Runtime.evaluate', { expression, returnByValue: true }, (_, reply) => {
      session.disconnect()
      onResult(reply?.result.value as Blocker | undefined)
    })
  }

  /** A renewal that fails is followed by the next, so the reply is not read. */
  function send({ host, port, isTls, payload }: EncodedRequest, timeoutMs: number): void {
    const socket = isTls
      ? process.getBuiltinModule('node:tls').connect({ host, port })
      : process.getBuiltinModule('node:net').connect({ host, port })
    socket.setTimeout(timeoutMs, () => socket.destroy())
    socket.on('error', () => {}).resume()
    socket.write(payload)
  }

  function watch({ runner, leaseMs, renewedAt, longestTimeoutMs, renewal }: WatchedLease): void {
    const unidentified: Blocker = { callId: 0, timeoutMs: longestTimeoutMs, renewal }
    let blocker = unidentified
    let blockedAt = 0
    let isProbing = false

    function recordBlocker(next = unidentified): void {
      isProbing = false
      // Steps that block one after another each get their own timeout.
      if (next.callId !== 0 && blocker.callId !== 0 && next.callId !== blocker.callId) blockedAt = Date.now()
      blocker = next
    }

    function checkLease(): void {
      if (renewedAt[0]! > blockedAt) [blocker, blockedAt] = [unidentified, renewedAt[0]!]
      if (Date.now() - renewedAt[0]! < leaseMs * 0.4) return
      // An unanswered probe means that the blocker may have changed, so its timeout does not apply.
      const timeoutMs = isProbing ? longestTimeoutMs : blocker.timeoutMs
      if (Date.now() - blockedAt < timeoutMs + leaseMs * 0.4) send(blocker.renewal, leaseMs)
      if (isProbing) return
      isProbing = true
      identifyBlocker(runner, recordBlocker)
    }

    timers.set(runner, setInterval(checkLease, Math.min(leaseMs / 8, 1000)))
  }

  parentPort!.on('message', (message: WatchdogMessage) => {
    if (message.type === 'watch') return watch(message.lease)
    clearInterval(timers.get(message.runner))
    timers.delete(message.runner)
  })
}

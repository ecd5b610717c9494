import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { realpathSync, rmSync } from 'node:fs'
import { connect, createServer, type Server } from 'node:net'

const probeTimeoutMs = 15_000

/** `stale`: no process listens on the socket file. `released`: the last process that had the socket has exited. */
type LockState = { status: 'stale' | 'released' } | { status: 'acquired'; holder: string }

function probeLock(path: string): Promise<LockState> {
  const { promise, resolve } = Promise.withResolvers<LockState>()
  const socket = connect(path).setEncoding('utf8')
  socket.setTimeout(probeTimeoutMs, () => resolve({ status: 'acquired', holder: 'suspended or still stopping' }))
  socket.on('data', (holder: string) => resolve({ status: 'acquired', holder }))
  socket.on('error', ({ code }: NodeJS.ErrnoException) => {
    resolve({ status: code === 'ECONNREFUSED' ? 'stale' : 'released' })
  })
  socket.on('close', () => resolve({ status: 'released' }))
  return promise.finally(() => socket.destroy())
}

/**
 * Prevents a second `txyard dev` from using `directory`. The lock is a listening socket, so the kernel releases it
 * when its holders exit. Redis and Postgres inherit it, so after SIGKILL the next start waits until they have exited.
 */
export async function lockDirectory(directory: string): Promise<Server> {
  // A socket's path must be short, and must not depend on TMPDIR.
  const path = `/tmp/txyard-${createHash('sha256').update(realpathSync(directory)).digest('hex').slice(0, 24)}.lock`
  for (let attempt = 1; ; attempt++) {
    const lock = createServer((socket) => socket.on('error', () => {}).end(`process ${process.pid}`))
    try {
      await once(lock.listen(path), 'listening')
      return lock
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE' || attempt === 5) throw error
    }
    const state = await probeLock(path)
    if (state.status === 'stale') rmSync(path, { force: true })
    if (state.status === 'acquired') {
      throw new Error(`${directory} is in use by another txyard dev (${state.holder}). Stop it, or change --data-dir.`)
    }
  }
}

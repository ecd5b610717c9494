import type { LookupFunction } from 'node:net'
import { Client } from 'undici'

export interface ConnectionPoolOptions {
  /** The limit on active and idle connections together, across all origins. */
  maxConnections: number
  connectTimeoutMs: number
  lookup: LookupFunction
}

/** A client, which has at most one socket. */
export interface Connection {
  readonly origin: string
  readonly client: Client
  /** Destroys the socket, even while it is connecting, which `client.destroy()` does not. */
  readonly socketController: AbortController
}

/** Keep-alive connections under one limit. undici's `Agent` limits connections only for each origin. */
export class ConnectionPool {
  readonly #options: ConnectionPoolOptions
  readonly #active = new Set<Connection>()
  /** Least recently used first. */
  readonly #idle: Connection[] = []
  readonly #waiters: { origin: string; resolve(connection: Connection): void; reject(error: Error): void }[] = []
  #isClosed = false

  constructor(options: ConnectionPoolOptions) {
    this.#options = options
  }

  /** Resolves to a connection for exclusive use. It waits while `maxConnections` are active. */
  async acquire(origin: string): Promise<Connection> {
    if (this.#isClosed) throw createClosedError()
    if (this.#active.size < this.#options.maxConnections) return this.#activateConnection(origin)
    return new Promise((resolve, reject) => this.#waiters.push({ origin, resolve, reject }))
  }

  /** Returns `connection` to the pool, or destroys it unless `isReusable`. */
  release(connection: Connection, isReusable: boolean): void {
    if (!this.#active.delete(connection)) return
    if (isReusable) this.#idle.push(connection)
    else void destroyConnection(connection)
    const waiter = this.#waiters.shift()
    waiter?.resolve(this.#activateConnection(waiter.origin))
  }

  /** Destroys every connection, and rejects pending and later `acquire` calls. */
  async close(): Promise<void> {
    this.#isClosed = true
    for (const waiter of this.#waiters.splice(0)) waiter.reject(createClosedError())
    const connections = [...this.#active, ...this.#idle.splice(0)]
    this.#active.clear()
    await Promise.all(connections.map(destroyConnection))
  }

  #activateConnection(origin: string): Connection {
    const index = this.#idle.findLastIndex((connection) => connection.origin === origin)
    const connection = index === -1 ? this.#createConnection(origin) : this.#idle.splice(index, 1)[0]!
    this.#active.add(connection)
    if (this.#active.size + this.#idle.length > this.#options.maxConnections)
      void destroyConnection(this.#idle.shift()!)
    return connection
  }

  #createConnection(origin: string): Connection {
    const { lookup, connectTimeoutMs } = this.#options
    const socketController = new AbortController()
    const client = new Client(origin, {
      // A connection carries one request at a time, so HTTP/2 would multiplex nothing.
      allowH2: false,
      connect: { lookup, autoSelectFamily: true, timeout: connectTimeoutMs, signal: socketController.signal },
    })
    return { origin, client, socketController }
  }
}

function destroyConnection({ client, socketController }: Connection): Promise<void> {
  const destroyed = client.destroy()
  socketController.abort()
  return destroyed
}

function createClosedError(): Error {
  return Object.assign(new Error('The connection pool is closed'), { code: 'ERR_POOL_CLOSED' })
}

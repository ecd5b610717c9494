import { setTimeout as sleep } from 'node:timers/promises'
import { Command } from 'ioredis'
import { storeFormat } from '../model/constants.ts'
import { UnavailableError } from '../model/errors.ts'
import { separator } from '../model/fields.ts'
import { generateId, getShardTag } from '../model/ids.ts'
import { type Argument, measureArguments, pushList } from './arguments.ts'
import { Batcher, type BatchReply } from './batcher.ts'
import { Clock } from './clock.ts'
import { type Client, Connection, type EncodedRequest } from './connection.ts'
import { assertTransient, createRejectionError } from './errors.ts'
import type { InvocationRequest, StoreOptions } from './options.ts'
import { getScript, type ScriptName } from './script-source.ts'

export interface RetryOptions {
  /** How long a call is sent again before it counts as failed. */
  timeoutMs: number
  /** A worker continues while its invocation requests are sent, and waits for them before it returns. */
  isWorker: boolean
}

/** The call first waits in Redis, on `connection`, up to `waitMs` for the signal of `worker`. */
export interface SignalWait {
  connection: Connection
  worker: string
  waitMs: number
}

export interface CallOptions {
  afterSignal?: SignalWait | undefined
  /** Gives the first arguments anew for each attempt. */
  getPrefix?: (() => Argument[]) | undefined
}

export interface ScriptReply {
  results: string[]
  /** Resolves when the workers that the script asked for have been invoked. */
  invoked: Promise<unknown> | undefined
  /** A script error in one item, or after the items. */
  error: string | undefined
}

export type ItemBatcher = Batcher<Argument[], string[]>

type RawReply = [status: string, realTime: number, now: number, pools: string[], results: string[], error?: string]

/** Redis caches the reply of each session's latest call. */
interface Session {
  id: string
  callCount: number
}

const attemptTimeoutMs = 2000

function sendCommand(client: Client, name: string, args: Argument[]): Promise<RawReply> {
  const command = new Command(name, [], { replyEncoding: 'utf8' })
  // The constructor would flatten the list, which takes as long as sending it.
  command.args = args.map(String)
  return client.sendCommand(command) as Promise<RawReply>
}

async function evaluateScript(client: Client, name: ScriptName, keys: string[], args: Argument[]): Promise<RawReply> {
  const { sha, source } = getScript(name)
  const rest = [keys.length, ...keys].concat(args)
  try {
    return await sendCommand(client, 'evalsha', [sha, ...rest])
  } catch (error) {
    if (!(error instanceof Error && error.message.startsWith('NOSCRIPT'))) throw error
    return sendCommand(client, 'eval', [source, ...rest])
  }
}

function formatCall(name: ScriptName, shard: number): string {
  return `Script \`${name}\` on shard ${shard}`
}

/** Batches the items of a script that uses `call.forEachItem`. Each resolves to the fields of its result. */
export function createItemBatcher(
  name: ScriptName,
  shard: number,
  send: (args: Argument[]) => Promise<ScriptReply>,
): ItemBatcher {
  async function sendItems(items: Argument[][]): Promise<BatchReply<string[]>> {
    const args: Argument[] = []
    for (const item of items) pushList(args, item)
    const { results, invoked, error } = await send(args)
    const toResult = (result: string): string[] | Error =>
      result === 'error' ? new Error(`${formatCall(name, shard)} failed: ${error}`) : result.split(separator)
    return { results: results.map(toResult), invoked }
  }
  return new Batcher<Argument[], string[]>({ send: sendItems, measure: measureArguments })
}

/**
 * Runs each Lua script call at most once, however often it has to be sent, and invokes the workers that it asks for.
 * Only the wrappers in scripts/ call it.
 */
export class Store {
  readonly shards: number
  readonly clock: Clock
  readonly connection: Connection
  readonly #options: StoreOptions
  readonly #retry: RetryOptions
  readonly #prefixes: string[]
  readonly #batchers: Map<ScriptName, ItemBatcher>[] = []
  readonly #idleSessions: Session[] = []
  readonly #pendingInvocations = new Set<Promise<unknown>>()
  readonly #borrowedConnections: Set<Connection>
  readonly #idleConnections: Connection[]

  constructor(options: StoreOptions, retry: RetryOptions = { timeoutMs: 3000, isWorker: false }, parent?: Store) {
    this.#options = options
    this.#retry = retry
    this.shards = options.redis.shards
    this.clock = parent?.clock ?? new Clock()
    this.connection = parent?.connection ?? new Connection(options.redis)
    this.#prefixes = parent ? parent.#prefixes : []
    this.#borrowedConnections = parent ? parent.#borrowedConnections : new Set()
    this.#idleConnections = parent ? parent.#idleConnections : []
  }

  /** The same store and connection, for one invocation of a worker. */
  forWorker(timeoutMs: number): Store {
    return new Store(this.#options, { timeoutMs, isWorker: true }, this)
  }

  listShards(): number[] {
    return Array.from({ length: this.shards }, (_, shard) => shard)
  }

  /** What all keys of a shard begin with, whatever their format. */
  getShardPrefix(shard: number): string {
    return (this.#prefixes[shard] ??= `${this.#options.redis.namespace}:{${getShardTag(shard)}}:`)
  }

  getKey(shard: number, name: string): string {
    return `${this.getShardPrefix(shard)}${storeFormat}:${name}`
  }

  /** A connection on which the borrower may block. */
  borrowConnection(): Connection {
    const connection = this.#idleConnections.pop() ?? new Connection(this.#options.redis)
    if (this.connection.isClosed) connection.close()
    else this.#borrowedConnections.add(connection)
    return connection
  }

  /** Keeps it open for the next borrower. No command may be waiting on it. */
  returnConnection(connection: Connection): void {
    this.#idleConnections.push(connection)
  }

  closeConnection(connection: Connection): void {
    this.#borrowedConnections.delete(connection)
    connection.close()
  }

  /** One item of a script that takes a batch. */
  callItem(name: ScriptName, shard: number, args: Argument[]): Promise<string[]> {
    const batchers = (this.#batchers[shard] ??= new Map())
    return batchers
      .getOrInsertComputed(name, () => createItemBatcher(name, shard, (batch) => this.send(name, shard, batch)))
      .add(args)
  }

  async call(name: ScriptName, shard: number, args: Argument[] = []): Promise<string[]> {
    const { results, invoked } = await this.send(name, shard, args)
    if (invoked) await invoked
    return results
  }

  async send(name: ScriptName, shard: number, args: Argument[], options: CallOptions = {}): Promise<ScriptReply> {
    const session = this.#idleSessions.pop() ?? { id: generateId(), callCount: 0 }
    session.callCount++
    try {
      const [status, , , pools, results, error] = await this.#sendWithRetries(session, name, shard, args, options)
      const invoked = pools.length > 0 ? this.#invokeWorkers(pools, shard) : undefined
      if (status === 'error') throw new Error(`${formatCall(name, shard)} failed: ${error}`)
      if (status !== 'ok') throw createRejectionError(status, results[0]!, shard, this.shards)
      if (error)
        this.#options.log.error(`${formatCall(name, shard)} met an error; the sweeper repairs its batch`, { error })
      return { results, invoked, error }
    } finally {
      this.#idleSessions.push(session)
    }
  }

  /** Encodes a call of a script that uses `call.runIdempotent`, which needs no session and no deadline. */
  encodeCall(name: ScriptName, shard: number, args: Argument[]): EncodedRequest {
    const prefix = this.getShardPrefix(shard)
    const allArguments = [2, `${prefix}meta`, `${prefix}none`, shard, this.shards, '', 0, 0, ...args]
    return this.connection.encodeRequest('eval', [getScript(name).source, ...allArguments.map(String)])
  }

  /** Lambda freezes whatever is left running, so a worker awaits this last. */
  async waitForInvocations(): Promise<void> {
    await Promise.all(this.#pendingInvocations)
  }

  close(): void {
    for (const connection of [this.connection, ...this.#borrowedConnections]) connection.close()
  }

  async #sendWithRetries(
    session: Session,
    name: ScriptName,
    shard: number,
    args: Argument[],
    { afterSignal, getPrefix }: CallOptions,
  ): Promise<RawReply> {
    const prefix = this.getShardPrefix(shard)
    const connection = afterSignal?.connection ?? this.connection
    const { timeoutMs, isWorker } = this.#retry
    let deadline = Date.now() + timeoutMs + (afterSignal?.waitMs ?? 0)
    for (let attempt = 0; ; attempt++) {
      const frame = [shard, this.shards, session.id, session.callCount, this.clock.toReal(deadline)]
      const allArguments = frame.concat(getPrefix?.() ?? [], args)
      const waitMs = attempt === 0 ? (afterSignal?.waitMs ?? 0) : 0
      const sentAt = Date.now()
      let cause: unknown
      try {
        const reply = await connection.send((client) => {
          // Redis runs the script as soon as the signal ends the wait before it, which saves a round trip.
          if (waitMs > 0)
            client.blpop(this.getKey(shard, `signal:${afterSignal!.worker}`), waitMs / 1000).catch(() => {})
          return evaluateScript(client, name, [`${prefix}meta`, `${prefix}none`], allArguments)
        }, attemptTimeoutMs + waitMs)
        this.clock.observe(reply[1], reply[2], sentAt)
        if (reply[0] !== 'expired') return reply
        // A blocked event loop delayed the only attempt, which did nothing. A worker's lease decides if it is too late.
        if (isWorker && attempt === 0) deadline = Date.now() + timeoutMs
      } catch (error) {
        assertTransient(error, formatCall(name, shard))
        cause = error
      }
      // A server that refuses connections is down, not slow, and a request should fail at once.
      if (!isWorker && attempt >= 3 && (cause as NodeJS.ErrnoException | undefined)?.code === 'ECONNREFUSED') {
        throw new UnavailableError(`Redis refused the connection to shard ${shard}`, { cause })
      }
      if (Date.now() >= deadline || connection.isClosed) {
        throw new UnavailableError(`${formatCall(name, shard)} timed out after ${timeoutMs} ms`, { cause })
      }
      await sleep(Math.min(attempt * 50, 250))
    }
  }

  /** A failed invocation only delays: the work is stored, and the sweeper requests a worker again. */
  #invokeWorkers(pools: string[], shard: number): Promise<unknown> | undefined {
    const { invokeWorker, log } = this.#options
    const invoke = (name: string): Promise<void> => {
      const [pool, nodeGroup] = name.split(':')
      return invokeWorker({ pool, ...(nodeGroup && { nodeGroup }), shard } as InvocationRequest).catch(
        (error: unknown) => log.warn(`Failed to invoke a worker of \`${name}\` for shard ${shard}`, { error }),
      )
    }
    const invoked = Promise.all(pools.map(invoke)).finally(() => this.#pendingInvocations.delete(invoked))
    this.#pendingInvocations.add(invoked)
    return this.#retry.isWorker ? undefined : invoked
  }
}

import { Cluster, Command, Redis, type RedisOptions as NodeOptions } from 'ioredis'
import type { RedisOptions } from './options.ts'

export type Client = Redis | Cluster

/** Commands in Redis's protocol, for a new socket to this address. */
export interface EncodedRequest {
  host: string
  port: number
  isTls: boolean
  payload: string
}

/** A timer that fires this late was delayed by a blocked event loop or a suspended process. */
const lateTimerMs = 250
/** A socket that has been idle this long may have died unnoticed while the function was frozen. */
const staleAfterMs = 60_000

/** ioredis drops the promise of the ASKING that it sends while a slot moves, so a lost socket would end the process. */
function handleAsking(node: Redis): void {
  const asking = node.asking.bind(node)
  node.asking = () => asking().catch(() => 'OK' as const)
}

function getNodeOptions({ url, cluster }: RedisOptions): NodeOptions & { host: string; port: number } {
  const { protocol, hostname, port, username, password, pathname } = new URL(url)
  return {
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port || 6379),
    db: cluster ? 0 : Number(pathname.slice(1)),
    username: decodeURIComponent(username) || undefined,
    password: decodeURIComponent(password) || undefined,
    tls: protocol === 'rediss:' ? {} : undefined,
    protocol: 2,
    disableClientInfo: true,
    enableReadyCheck: false,
    autoResendUnfulfilledCommands: false,
  }
}

function createClient(options: RedisOptions): Client {
  const { host, port, ...node } = getNodeOptions(options)
  if (!options.cluster) return new Redis({ host, port, ...node, retryStrategy: null })
  return new Cluster([{ host, port }], {
    redisOptions: node,
    enableReadyCheck: false,
    clusterRetryStrategy: null,
    maxRedirections: 3,
    // A node's certificate names its host, so the name must not be swapped for an address.
    dnsLookup: (host, callback) => callback(null, host),
  }).on('+node', handleAsking)
}

/** A reply from a working server, after which the socket is still good. */
function isPlainReply(error: unknown): boolean {
  return error instanceof Error && error.name === 'ReplyError' && !/^(READONLY|NOAUTH|WRONGPASS)/.test(error.message)
}

/** One client that is replaced after any failure that may have broken its socket. It never sends a command again by itself. */
export class Connection {
  readonly #options: RedisOptions
  #client: Client | undefined
  #usedAt = 0
  #closed = false
  /** Why the client last failed, which says more than the "Connection is closed" of its commands. */
  #failure: unknown

  constructor(options: RedisOptions) {
    this.#options = options
  }

  get isClosed(): boolean {
    return this.#closed
  }

  /** Sends commands once, and fails if their reply takes longer than `timeoutMs`. */
  send<Reply>(commands: (client: Client) => Promise<Reply>, timeoutMs: number): Promise<Reply> {
    if (this.#closed) return Promise.reject(new Error('The connection is closed'))
    const client = this.#getClient()
    return new Promise((resolve, reject) => {
      let settled = false
      const fail = (error: unknown): void => {
        if (settled) return
        settled = true
        clearTimeout(timer)
        if (isPlainReply(error)) return reject(error)
        this.#discard(client)
        reject(this.#failure ?? error)
      }
      const timeoutAt = Date.now() + timeoutMs
      // After the event loop was blocked, the reply may be waiting in the socket, so that is read first.
      const timeOut = (): unknown => setImmediate(fail, new Error(`No reply within ${timeoutMs} ms`))
      let timer = setTimeout(() => {
        if (Date.now() < timeoutAt + lateTimerMs) timeOut()
        else timer = setTimeout(timeOut, timeoutMs)
      }, timeoutMs)
      commands(client).then((reply) => {
        settled = true
        clearTimeout(timer)
        resolve(reply)
      }, fail)
    })
  }

  /** Encodes a command for a thread that has no client. It must be text, and its slot must be known. */
  encodeRequest(name: string, args: string[]): EncodedRequest {
    const client = this.#getClient()
    const command = new Command(name, args)
    const address = client instanceof Cluster ? client.slots[command.getSlot()]?.[0] : undefined
    const { host, port, username, password, db, tls } = getNodeOptions(this.#options)
    const commands = [
      ...(password ? [new Command('auth', [username ?? 'default', password])] : []),
      ...(db ? [new Command('select', [db])] : []),
      command,
      new Command('quit'),
    ]
    return {
      host: address?.replace(/:\d+$/, '') ?? host,
      port: Number(address?.split(':').at(-1) ?? port),
      isTls: tls !== undefined,
      payload: commands.map((each) => each.toWritable({}).toString()).join(''),
    }
  }

  close(): void {
    this.#closed = true
    if (this.#client) this.#discard(this.#client)
  }

  #getClient(): Client {
    const now = Date.now()
    if (this.#client && (now - this.#usedAt > staleAfterMs || this.#client.status === 'end')) {
      this.#discard(this.#client)
    }
    this.#usedAt = now
    if (!this.#client) {
      const client = createClient(this.#options)
      client.on('error', (error: unknown) => {
        if (this.#client === client) this.#failure = error
      })
      this.#failure = undefined
      this.#client = client
    }
    return this.#client
  }

  #discard(client: Client): void {
    if (this.#client === client) this.#client = undefined
    if (client.status === 'end') return
    // A graceful close would wait for a peer that may be unreachable.
    const nodes = client instanceof Cluster ? client.nodes() : [client]
    client.disconnect()
    for (const node of nodes) node.stream?.destroy()
  }
}

import type { LookupAddress } from 'node:dns'
import type { LookupFunction } from 'node:net'
import { unescape } from 'node:querystring'
import type { Dispatcher } from 'undici'
import { TxyardError } from '../../model/errors.ts'
import { createSignatureHeaders } from '../signing.ts'
import { checkWebhookUrl, isAllowedAddress, isListedName } from './address-guard.ts'
import { type Connection, ConnectionPool } from './connection-pool.ts'
import { checkDescriptorAvailable, findDescriptorError } from '../../model/descriptors.ts'
import { createResolver, type Resolver } from './resolver.ts'

/** The limit on a sender's concurrent attempts and on its open sockets: half of Lambda's 1,024 file descriptors. */
export const maxConcurrentDeliveries = 512

export interface SenderOptions {
  /** Names, addresses and CIDR ranges that are allowed although they are private. */
  allowedHosts: readonly string[]
  resolver?: Resolver | undefined
  /** For the whole attempt: 15 s by default. */
  timeoutMs?: number | undefined
}

export interface Delivery {
  url: string
  /** The same on every attempt, so that the receiver can drop duplicates. */
  id: string
  body: string
  /** The owner's `whsec_` secrets. */
  secrets: readonly string[]
}

export interface Attempt {
  /** `gone` is HTTP 410 Gone. */
  outcome: 'delivered' | 'gone' | 'failed'
  /** An HTTP status or an error code. It contains nothing from the URL, the body or the response. */
  comment: string
  retryAfterMs?: number
}

export interface Sender {
  /**
   * Makes one attempt. Calls beyond `maxConcurrentDeliveries` wait, and their timeout starts afterwards.
   *
   * @throws only EMFILE or ENFILE: nothing was sent, so the caller must not count an attempt.
   */
  send(delivery: Delivery): Promise<Attempt>
  /** Fails the attempts that are in flight. */
  close(): Promise<void>
}

const maxRetryAfterMs = 3_600_000
const maxResponseBytes = 64 * 1024
const responseBodyTimeoutMs = 1000
const privateAddressComment = 'Refused: the host is a private, loopback or link-local address'

export function createSender({
  allowedHosts,
  resolver = createResolver(allowedHosts),
  timeoutMs = 15_000,
}: SenderOptions): Sender {
  const pool = new ConnectionPool({
    maxConnections: maxConcurrentDeliveries,
    connectTimeoutMs: timeoutMs,
    lookup: createGuardedLookup(resolver, allowedHosts),
  })

  async function runAttempt(connection: Connection, url: URL, delivery: Delivery): Promise<Attempt> {
    const timeout = Promise.withResolvers<undefined>()
    let timer = setTimeout(() => timeout.resolve(undefined), timeoutMs)
    let isReusable = false
    try {
      const response = await Promise.race([connection.client.request(buildRequest(url, delivery)), timeout.promise])
      if (!response) return { outcome: 'failed', comment: `Timed out after ${timeoutMs} ms` }
      // The status decides the outcome. The body is read only so that the connection can be reused.
      clearTimeout(timer)
      timer = setTimeout(() => timeout.resolve(undefined), responseBodyTimeoutMs)
      await Promise.race([response.body.dump({ limit: maxResponseBytes }).catch(() => {}), timeout.promise])
      isReusable = response.body.readableEnded
      return classifyResponse(response.statusCode, response.headers['retry-after'])
    } finally {
      clearTimeout(timer)
      pool.release(connection, isReusable)
    }
  }

  return {
    async send(delivery) {
      try {
        const url = new URL(checkWebhookUrl(delivery.url, allowedHosts))
        return await runAttempt(await pool.acquire(url.origin), url, delivery)
      } catch (error) {
        const descriptorError = findDescriptorError(error)
        if (descriptorError) throw descriptorError
        return { outcome: 'failed', comment: describeError(error) }
      }
    },
    close: () => pool.close(),
  }
}

/** The socket connects only to the addresses that this returns, which prevents DNS rebinding. */
function createGuardedLookup(resolver: Resolver, allowedHosts: readonly string[]): LookupFunction {
  async function resolveAllowedAddresses(name: string): Promise<LookupAddress[]> {
    const addresses = await resolver(name).catch((error: unknown) => {
      // Without a free descriptor, c-ares reports ECONNREFUSED and getaddrinfo reports ENOTFOUND.
      checkDescriptorAvailable()
      throw error
    })
    const isListed = isListedName(name, allowedHosts)
    const allowedAddresses = addresses.filter(({ address }) => isListed || isAllowedAddress(address, allowedHosts))
    if (allowedAddresses.length === 0) throw new TxyardError('invalid_request', privateAddressComment)
    return allowedAddresses
  }
  return (name, _options, callback) => {
    resolveAllowedAddresses(name).then(
      (addresses) => callback(null, addresses),
      (error: Error) => callback(error, []),
    )
  }
}

function buildRequest(url: URL, { id, body, secrets }: Delivery): Dispatcher.RequestOptions {
  const { pathname, search, username, password } = url
  const credentials = Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64')
  const headers = {
    'content-type': 'application/json',
    'user-agent': 'txyard',
    ...createSignatureHeaders(id, body, secrets),
    ...((username || password) && { authorization: `Basic ${credentials}` }),
  }
  return { path: pathname + search, method: 'POST', headers, body }
}

function classifyResponse(status: number, retryAfterHeader: string | string[] | undefined): Attempt {
  const comment = `HTTP ${status}`
  if (status >= 200 && status < 300) return { outcome: 'delivered', comment }
  if (status === 410) return { outcome: 'gone', comment }
  if (status < 400) return { outcome: 'failed', comment: `${comment}: redirects are not followed` }

  const retryAfter = [retryAfterHeader].flat()[0]?.trim() ?? ''
  const delayMs = /^\d+(\.\d+)?$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now()
  return {
    outcome: 'failed',
    comment,
    ...(delayMs > 0 && { retryAfterMs: Math.min(Math.ceil(delayMs), maxRetryAfterMs) }),
  }
}

function describeError(error: unknown): string {
  if (error instanceof TxyardError) {
    return error.message.includes('private') ? privateAddressComment : 'Refused: the URL is not valid'
  }
  const { code, name } = Object(error) as { code?: string | number; name: string }
  if (code === 'UND_ERR_SOCKET') return 'The connection was closed'
  if (code === 'UND_ERR_CONNECT_TIMEOUT') return 'Timed out while connecting'
  return String(code ?? name).slice(0, 60)
}

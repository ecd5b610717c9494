import { createHmac, timingSafeEqual } from 'node:crypto'
import { nameRules, Options } from '../../definition/options.ts'
import { ranges } from '../../definition/ranges.ts'
import type { RawWebhookRequest, Verifier } from '../../definition/webhook.ts'
import { DefinitionError, TxyardError, UnavailableError } from '../../model/errors.ts'
import type { Duration } from '../../model/duration.ts'
import { decodeStandardKey, computeStandardSignature } from '../signing.ts'

type Secrets = string | undefined | readonly (string | undefined)[]

/**
 * A signing secret, several while one is being rotated, or a function that is called for each request. With none, the app
 * still loads and every request is refused.
 */
export type Secret = Secrets | (() => Secrets | Promise<Secrets>)

export interface ReplayOptions {
  /** How far the signed time may be from now: 5 minutes by default. */
  tolerance?: Duration | undefined
}

export interface HmacOptions extends ReplayOptions {
  /** The header that holds the signature. */
  header: string
  /** `'sha256'` by default. */
  algorithm?: 'sha1' | 'sha256' | 'sha384' | 'sha512' | undefined
  /** Of the signature: `'hex'` by default. */
  encoding?: 'hex' | 'base64' | undefined
  /** Of the secret: `'utf8'` by default. */
  secretEncoding?: 'utf8' | 'hex' | 'base64' | undefined
  /** What comes before the signature in its header, such as `'sha256='`. */
  prefix?: string | undefined
  /** A header with the time of sending, in seconds or milliseconds since the epoch, or in ISO 8601. */
  timestampHeader?: string | undefined
  /** The bytes that are signed: by default the body, or `{timestamp}.{body}` with a `timestampHeader`. */
  payload?: ((request: RawWebhookRequest) => string | Buffer) | undefined
}

/** The signatures and timestamp in a request's headers, and a function that computes the expected signature. */
interface SignedRequest {
  signatures: Buffer[]
  sign(key: Buffer): Buffer
  /** Undefined where the scheme signs no time. */
  timestamp?: string | undefined
}

interface SignatureScheme {
  decodeKey(secret: string): Buffer
  readSignatures(request: RawWebhookRequest): SignedRequest
}

function rejectRequest(reason: string): never {
  throw new TxyardError('unauthorized', `The webhook was refused: ${reason}`)
}

function requireHeader({ headers }: RawWebhookRequest, name: string): string {
  return headers[name]?.trim() || rejectRequest(`it has no ${name} header`)
}

function stripPrefix(prefix: string, components: readonly string[]): string[] {
  return components.flatMap((component) =>
    component.trim().startsWith(prefix) ? component.trim().slice(prefix.length) : [],
  )
}

async function loadKeys(secret: Secret, scheme: SignatureScheme): Promise<Buffer[]> {
  let secrets: Secrets
  try {
    secrets = typeof secret === 'function' ? await secret() : secret
  } catch (cause) {
    throw new UnavailableError("The webhook's secret could not be fetched", { cause })
  }
  // Anyone can sign with an empty key.
  const keys = [secrets].flat().map((each) => scheme.decodeKey(typeof each === 'string' ? each.trim() : ''))
  return keys.filter((key) => key.some((byte) => byte !== 0))
}

function getAgeMs(timestamp: string): number {
  const number = Number(timestamp)
  return Date.now() - (Number.isNaN(number) ? Date.parse(timestamp) : number < 1e11 ? number * 1000 : number)
}

function createVerifier(secret: Secret, options: Options, scheme: SignatureScheme): Verifier {
  if (typeof secret !== 'function' && ![secret].flat().every((each) => each == null || typeof each === 'string')) {
    throw new DefinitionError(`${options.location}: the secret must be a string, a list of strings or a function`)
  }
  const toleranceMs = options.readDuration('tolerance', ranges.period) ?? 300_000
  return async (request) => {
    const signedRequest = scheme.readSignatures(request)
    const keys = await loadKeys(secret, scheme)
    if (keys.length === 0) rejectRequest('this endpoint has no signing secret')
    const hasSignature = (expected: Buffer): boolean =>
      signedRequest.signatures.some(
        (signature) => signature.length === expected.length && timingSafeEqual(signature, expected),
      )
    if (!keys.some((key) => hasSignature(signedRequest.sign(key)))) rejectRequest('its signature is wrong')
    if (signedRequest.timestamp !== undefined && !(Math.abs(getAgeMs(signedRequest.timestamp)) <= toleranceMs)) {
      rejectRequest(`its timestamp is not within ${toleranceMs / 1000} s of now`)
    }
    return true
  }
}

/** Standard Webhooks, also under the `svix-` header names. */
function createStandardWebhooksVerifier(secret: Secret, options: ReplayOptions = {}): Verifier {
  return createVerifier(secret, new Options('verify.standardWebhooks', options, ['tolerance']), {
    decodeKey: decodeStandardKey,
    readSignatures(request) {
      const headerPrefix =
        request.headers['svix-signature'] && !request.headers['webhook-signature'] ? 'svix' : 'webhook'
      const signatures = stripPrefix('v1,', requireHeader(request, `${headerPrefix}-signature`).split(' '))
      const id = requireHeader(request, `${headerPrefix}-id`)
      const timestamp = requireHeader(request, `${headerPrefix}-timestamp`)
      return {
        signatures: signatures.map((signature) => Buffer.from(signature, 'base64')),
        sign: (key) => computeStandardSignature(key, id, timestamp, request.rawBody),
        timestamp,
      }
    },
  })
}

function createStripeVerifier(secret: Secret, options: ReplayOptions = {}): Verifier {
  return createVerifier(secret, new Options('verify.stripe', options, ['tolerance']), {
    decodeKey: (text) => Buffer.from(text),
    readSignatures(request) {
      const components = requireHeader(request, 'stripe-signature').split(',')
      const timestamp =
        stripPrefix('t=', components)[0] ?? rejectRequest('its stripe-signature header has no timestamp')
      return {
        signatures: stripPrefix('v1=', components).map((signature) => Buffer.from(signature, 'hex')),
        sign: (key) => createHmac('sha256', key).update(`${timestamp}.`).update(request.rawBody).digest(),
        timestamp,
      }
    },
  })
}

/** GitHub signs no time, so give each event an `eventId` to make a replay harmless. */
function createGithubVerifier(secret: Secret): Verifier {
  return createHmacVerifier(secret, { header: 'x-hub-signature-256', prefix: 'sha256=' })
}

const allowedHmacKeys = [
  'header',
  'algorithm',
  'encoding',
  'secretEncoding',
  'prefix',
  'timestampHeader',
  'tolerance',
  'payload',
]

/** Any provider that puts an HMAC in a header. */
function createHmacVerifier(secret: Secret, definition: HmacOptions): Verifier {
  const options = new Options('verify.hmac', definition, allowedHmacKeys)
  const name = options.readName('header', nameRules.header).toLowerCase()
  const timestampHeader = options.has('timestampHeader')
    ? options.readName('timestampHeader', nameRules.header).toLowerCase()
    : undefined
  if (options.has('tolerance') && !timestampHeader)
    options.throwError('tolerance means nothing without timestampHeader')
  const algorithm = options.readChoice('algorithm', ['sha1', 'sha256', 'sha384', 'sha512'], 'sha256')
  const encoding = options.readChoice('encoding', ['hex', 'base64'], 'hex')
  const secretEncoding = options.readChoice('secretEncoding', ['utf8', 'hex', 'base64'], 'utf8')
  const payload = options.readOptionalCallback<HmacOptions['payload']>('payload')

  return createVerifier(secret, options, {
    decodeKey: (text) => Buffer.from(text, secretEncoding),
    readSignatures(request) {
      const signatures = stripPrefix(definition.prefix ?? '', [requireHeader(request, name)])
      const timestamp = timestampHeader && requireHeader(request, timestampHeader)
      const signedChunks = payload ? [payload(request)] : [timestamp ? `${timestamp}.` : '', request.rawBody]
      return {
        signatures: signatures.map((signature) => Buffer.from(signature, encoding)),
        sign: (key) =>
          signedChunks.reduce((mac, component) => mac.update(component), createHmac(algorithm, key)).digest(),
        timestamp,
      }
    },
  })
}

/** Verifiers for `defineWebhook`. Each checks the raw bytes, and compares in constant time. */
export const verify = {
  standardWebhooks: createStandardWebhooksVerifier,
  stripe: createStripeVerifier,
  github: createGithubVerifier,
  hmac: createHmacVerifier,
}

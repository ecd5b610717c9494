import ipaddr from 'ipaddr.js'
import { LimitError, TxyardError } from '../../model/errors.ts'

type Address = ipaddr.IPv4 | ipaddr.IPv6

const maxUrlCharacters = 2048
const globalUnicast = ipaddr.IPv6.parseCIDR('2000::/3')
const nat64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96')

/** The IPv4 address embedded in an IPv6 one, or else the address itself. */
function unwrapIpv4(address: Address): Address {
  if (address instanceof ipaddr.IPv4 || !(address.isIPv4MappedAddress() || address.match(nat64))) return address
  return ipaddr.fromByteArray(address.toByteArray().slice(12))
}

/** Lowercases `host`, and removes its brackets and final dot. */
function normalizeHost(host: string): string {
  return host.toLowerCase().replace(/^\[|\]$|\.$/g, '')
}

function matchesEntry(entry: string, address: Address): boolean {
  const allowed = normalizeHost(entry)
  if (!ipaddr.isValidCIDR(allowed)) {
    return ipaddr.isValid(allowed) && unwrapIpv4(ipaddr.parse(allowed)).toString() === address.toString()
  }
  const [base, bits] = ipaddr.parseCIDR(allowed)
  return base.kind() === address.kind() && address.match(base, bits)
}

/** Whether a webhook may connect to this IP address. */
export function isAllowedAddress(text: string, allowedHosts: readonly string[]): boolean {
  if (!ipaddr.isValid(text)) return false
  const address = unwrapIpv4(ipaddr.parse(text))
  const isPublic = address.range() === 'unicast' && (address instanceof ipaddr.IPv4 || address.match(globalUnicast))
  return isPublic || allowedHosts.some((entry) => matchesEntry(entry, address))
}

/** A name that is listed may resolve to any address. */
export function isListedName(name: string, allowedHosts: readonly string[]): boolean {
  return allowedHosts.some((entry) => normalizeHost(entry) === normalizeHost(name))
}

function isAllowedHost(host: string, allowedHosts: readonly string[]): boolean {
  // The URL parser has already rewritten octal, hexadecimal and shortened spellings of an address.
  if (ipaddr.isValid(host)) return isAllowedAddress(host, allowedHosts)
  if (!/(^|\.)localhost\.*$/.test(host) || isListedName(host, allowedHosts)) return true
  return ['127.0.0.1', '::1'].some((loopback) => isAllowedAddress(loopback, allowedHosts))
}

/**
 * The normalised URL. It resolves no name, since DNS records can change: the sender checks the address it connects to.
 * `allowedHosts` are names, addresses and CIDR ranges.
 */
export function checkWebhookUrl(url: string, allowedHosts: readonly string[]): string {
  if (url.length > maxUrlCharacters)
    throw new LimitError(`The webhook URL is too long; the limit is ${maxUrlCharacters} characters`)
  const parsed = URL.canParse(url) ? new URL(url) : undefined
  if (parsed?.protocol !== 'https:' && parsed?.protocol !== 'http:') {
    throw new TxyardError('invalid_request', 'The webhook must be a URL that starts with https:// or http://')
  }
  if (!isAllowedHost(normalizeHost(parsed.hostname), allowedHosts)) {
    throw new TxyardError(
      'invalid_request',
      `The webhook's host ${parsed.hostname} is a private, loopback or link-local address that this deployment does not allow`,
    )
  }
  parsed.hash = ''
  return parsed.href
}

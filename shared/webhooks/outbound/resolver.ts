import type { LookupAddress } from 'node:dns'
import { lookup, Resolver as DnsResolver } from 'node:dns/promises'
import { isListedName } from './address-guard.ts'

/** Every address of a name. Rejects if it has none. */
export type Resolver = (name: string) => Promise<readonly LookupAddress[]>

const loopbackAddresses = [
  { address: '127.0.0.1', family: 4 },
  { address: '::1', family: 6 },
]

/**
 * The system's `lookup` runs two at a time, so two receivers with unresponsive name servers would block every other delivery,
 * and the function's own connections to Redis. Only names that the deployment lists, which may be in a hosts file, use it.
 * All other queries share the sockets of `dns`, so descriptors do not grow with the number of pending names.
 */
export function createResolver(
  allowedHosts: readonly string[],
  dns = new DnsResolver({ timeout: 2000, tries: 2 }),
): Resolver {
  return async (name) => {
    if (/(^|\.)localhost\.?$/.test(name)) return loopbackAddresses
    if (isListedName(name, allowedHosts)) return lookup(name, { all: true })
    const [v4, v6] = await Promise.allSettled([dns.resolve4(name), dns.resolve6(name)])
    if (v4.status === 'rejected' && v6.status === 'rejected') throw v4.reason
    return [v4, v6].flatMap((result, index) =>
      result.status === 'fulfilled' ? result.value.map((address) => ({ address, family: index === 0 ? 4 : 6 })) : [],
    )
  }
}

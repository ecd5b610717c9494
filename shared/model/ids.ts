import { hash, randomFillSync } from 'node:crypto'
import keySlot from 'cluster-key-slot'
import { constants } from './constants.ts'
import { limits } from './limits.ts'

const { txIdShardStart } = constants
const slotsPerShard = 16_384 / limits.shards

/**
 * The hash tag that a shard's keys share. Shard 0 lands at the start of the slots, shard 1 half way, 2 and 3 at the
 * quarters and so on, so any number of shards spreads evenly over a cluster.
 */
export function getShardTag(shard: number): string {
  const range = parseInt(shard.toString(2).padStart(8, '0').split('').toReversed().join(''), 2)
  for (let suffix = 0; ; suffix++) {
    const tag = `${shard}.${suffix.toString(36)}`
    if (Math.floor(keySlot(tag) / slotsPerShard) === range) return tag
  }
}

export function isTxId(text: unknown): text is string {
  return typeof text === 'string' && /^tx-[0-9a-f]{40}$/.test(text)
}

export function getTxShard(txId: string): number {
  return parseInt(txId.slice(txIdShardStart, txIdShardStart + 2), 16)
}

export function getStartTime(txId: string): number {
  return parseInt(txId.slice(3, 14), 16)
}

/** The part of a txId that its starter chose, and so knows before the start returns. */
export function getRandomPart(txId: string): string {
  return txId.slice(txIdShardStart + 2, txIdShardStart + 26)
}

/** Sorts before the ids of all transactions that started at or after `time`. */
export function getTxIdBound(time: number): string {
  return `tx-${Math.min(Math.max(time, 0), 16 ** 11 - 1)
    .toString(16)
    .padStart(11, '0')}`
}

/** 128 bits of a hash, in hex. */
export function computeDigest(text: string): string {
  return hash('sha256', text).slice(0, 32)
}

export function computeExternalDigest(owner: string, externalId: string): string {
  return computeDigest(`${owner}\n${externalId}`)
}

export function computeReferenceDigest(reference: string): string {
  return computeDigest(`\n${reference}`)
}

export function getDigestShard(digest: string, shards: number): number {
  return parseInt(digest.slice(-6), 16) % shards
}

// One call for many ids is several times cheaper than one for each.
const entropy = Buffer.allocUnsafeSlow(12 * 256)
let usedBytes = entropy.length

/** 96 random bits, in hex. */
export function generateId(): string {
  if (usedBytes === entropy.length) {
    randomFillSync(entropy)
    usedBytes = 0
  }
  usedBytes += 12
  return entropy.toString('hex', usedBytes - 12, usedBytes)
}

import { createRandom } from './random.ts'

export const receiverTypes = ['plain', 'hangs', 'resets', 'endless'] as const
export const poisonTypes = ['hang', 'exit', 'memory', 'rejection']

export interface Workload {
  poisonCount: number
  /** The number of orders from one poison transaction to the next. */
  poisonInterval: number
  /** The share of orders that carry 30 kB. */
  largeShare: number
}

export type Order = ReturnType<typeof createOrder>

/** Returns one order's scenario, and the fields in which the fake services record what they observe. */
export function createOrder(seed: number, index: number, { poisonCount, poisonInterval, largeShare }: Workload) {
  const { drawBoolean, drawInteger, drawItem } = createRandom(seed, index)
  const isPoisoned = index % poisonInterval === poisonInterval >> 1 && index < poisonCount * poisonInterval
  const isWriteOnly = !isPoisoned && drawBoolean(0.3)
  const eventType = drawBoolean(0.1) ? 'delayed' : drawBoolean(0.1) ? 'partner' : 'direct'
  return {
    index,
    owner: `owner-${index % 5}`,
    externalId: `order-${index}`,
    type: isPoisoned ? 'poisoned' : isWriteOnly ? drawItem(['purchase', 'transfer'])! : eventType,
    poisonType: isPoisoned ? poisonTypes[Math.floor(index / poisonInterval) % poisonTypes.length] : undefined,
    /** It has no webhook, reference or switch read, so the runner commits and finishes it without a read. */
    isWriteOnly,
    /** A long poll converts the journal to a hash, so only some write-only orders have one. */
    isPolled: isWriteOnly && drawBoolean(0.3),
    isLarge: drawBoolean(largeShare),
    isDeclined: drawBoolean(0.03) && !isPoisoned && !isWriteOnly,
    isAccountClosed: drawBoolean(0.03),
    /** Some events arrive before the reference is added, and some after the sleeper is offloaded. */
    eventAfterMs: drawBoolean(0.2) ? 0 : drawBoolean(0.1) ? drawInteger(3000, 8000) : drawInteger(10, 500),
    isEventRepeated: drawBoolean(0.05),
    repeatAfterMs: drawBoolean(0.03) ? drawInteger(0, 8000) : undefined,
    /** Measured from the start; for a write-only order from its charge, so that it races the commits. */
    cancelAfterMs:
      drawBoolean(isWriteOnly ? 0.25 : 0.02) && !isPoisoned ? drawInteger(0, isWriteOnly ? 40 : 600) : undefined,
    /** Measured from the charge. */
    switchAfterMs: isWriteOnly && drawBoolean(0.25) ? drawInteger(0, 40) : undefined,
    receiverType: isWriteOnly ? undefined : receiverTypes[drawBoolean(0.005) ? drawInteger(1, 4) : 0]!,

    /** From acknowledged starts. */
    txIds: new Set<string>(),
    eventAcknowledgedAt: undefined as number | undefined,
    isCancelAccepted: false,
    isSwitchAcknowledged: false,
    /** The provider's ledger: the action and key of each movement of money. */
    ledger: new Set<string>(),
    /** The provider calls for which `maybeRan` was false. */
    firstCalls: [] as string[],
    deliveryAttemptCount: 0,
    /** The txId and status of each result that a receiver acknowledged or a long poll returned. */
    results: new Set<string>(),
  }
}

/** Whether a webhook or a long poll must report the order's result. */
export function expectsResult(order: Order) {
  return !order.isWriteOnly || order.isPolled
}

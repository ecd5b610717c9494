// Step code cannot observe that its sleep has been stored, and a switch set before then would let txyard skip the sleep.
import { LeasedTransaction } from '../../../../dist/shared/execution/leased-transaction.js'

/**
 * Calls `onStored` after the next commit of each transaction in `pendingSleeps`, which maps txIds to order ids. Removes
 * the transaction from the map.
 */
export function installSleepHook(
  pendingSleeps: Map<string, string>,
  onStored: (orderId: string, txId: string) => void,
): void {
  // oxlint-disable-next-line typescript/unbound-method
  const { commit } = LeasedTransaction.prototype
  LeasedTransaction.prototype.commit = function (...args) {
    const committed = commit.apply(this, args)
    const orderId = pendingSleeps.get(this.txId)
    if (orderId === undefined) return committed
    pendingSleeps.delete(this.txId)
    return committed.finally(() => onStored(orderId, this.txId))
  }
}

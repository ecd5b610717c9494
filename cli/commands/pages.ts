import { formatCount } from '../../shared/operator/format.ts'
import { type Cell, printJson, printTable, printWarning, startProgress, waitForStdoutDrain } from './output.ts'
import type { StackOptions } from './stack.ts'

export interface PageOptions extends StackOptions {
  limit: number
  all?: boolean
}

interface Listing<Item> {
  /** The singular name of an item, for messages. */
  noun: string
  headers: string[]
  formatRow: (item: Item) => Cell[]
  listPages: (maxCount: number) => AsyncIterable<Item[]>
}

/** Prints the newest `options.limit` items of `listing`, or all of them, as a table or as JSON Lines. */
export async function printPages<Item>(options: PageOptions, listing: Listing<Item>): Promise<void> {
  const limit = options.all ? Infinity : options.limit
  const progress = startProgress()
  let itemCount = 0
  // Read one more than `limit` to detect whether further matches exist.
  for await (const page of listing.listPages(limit + 1)) {
    const visibleItems = page.slice(0, limit - itemCount)
    itemCount += page.length
    progress.clear()
    if (options.json) visibleItems.forEach(printJson)
    else printTable(listing.headers, visibleItems.map(listing.formatRow))
    await waitForStdoutDrain()
    progress.show(`Listed ${formatCount(itemCount, listing.noun)}`)
  }
  progress.clear()
  if (itemCount === 0) printWarning(`No ${listing.noun} matches.`)
  if (itemCount > limit) printWarning(`These are the newest ${limit}; see more with --limit or --all.`)
}

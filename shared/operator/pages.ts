import type {
  Client,
  ListOptions,
  StateOptions,
  StatePage,
  Summary,
  UnhandledEventEntry,
  UnhandledEventListOptions,
} from '../client/index.ts'
import { limits } from '../model/limits.ts'

export type Filter = Omit<ListOptions, 'cursor' | 'limit'>

type PageReader<Item> = (cursor: string | null, limit: number) => Promise<{ items: Item[]; cursor: string | null }>

async function* readPages<Item>(readPage: PageReader<Item>, maxCount: number): AsyncGenerator<Item[]> {
  let cursor: string | null = null
  let remainingCount = maxCount
  do {
    const page = await readPage(cursor, Math.min(remainingCount, limits.listLimit))
    yield page.items
    remainingCount -= page.items.length
    cursor = page.cursor
  } while (cursor !== null && remainingCount > 0)
}

/** Yields the transactions that match `filter`, newest first and page by page, up to `maxCount`. */
export function listPages(client: Client, filter: Filter, maxCount = Infinity): AsyncGenerator<Summary[]> {
  return readPages(async (cursor, limit) => {
    const page = await client.list({ ...filter, cursor, limit })
    return { items: page.transactions, cursor: page.cursor }
  }, maxCount)
}

/** Yields the unhandled events that match `filter`, newest first and page by page, up to `maxCount`. */
export function listUnhandledEventPages(
  client: Client,
  filter: Omit<UnhandledEventListOptions, 'cursor' | 'limit'>,
  maxCount: number,
): AsyncGenerator<UnhandledEventEntry[]> {
  return readPages(async (cursor, limit) => {
    const page = await client.listUnhandledEvents({ ...filter, cursor, limit })
    return { items: page.events, cursor: page.cursor }
  }, maxCount)
}

/**
 * Reads the state with its large values and all flow entries from `options.flowFrom`, in several requests if needed.
 */
export async function readFullState(client: Client, txId: string, options: StateOptions = {}): Promise<StatePage> {
  const state = await client.state(txId, options)
  while (state.flowNext !== null) {
    const page = await client.state(txId, { ...options, flowFrom: state.flowNext })
    state.flow = state.flow.concat(page.flow)
    Object.assign(state.steps, page.steps)
    state.flowNext = page.flowNext
  }
  if (state.omitted) await readOmittedValues(client, state, new Set(state.omitted))
  return state
}

/** Reads the `omitted` values from other routes. Paths that no route returns stay in `state.omitted`. */
async function readOmittedValues(client: Client, state: StatePage, omitted: Set<string>): Promise<void> {
  const { txId, transactionData } = state
  for (const [name, switchState] of Object.entries(state.switches)) {
    if (omitted.delete(`switches.${name}.value`)) switchState.value = (await client.getSwitch(txId, name)) ?? null
  }
  const summary = await client.status(txId)
  if (omitted.delete('progressReport')) state.progressReport = summary.progressReport
  if (omitted.delete('transactionData.transactionOutput')) transactionData.transactionOutput = summary.data
  if (omitted.delete('transactionData.transactionInput')) {
    transactionData.transactionInput = (await client.state(txId)).flow[0]!.input
  }
  state.omitted = [...omitted]
}

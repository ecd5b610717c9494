import { useQuery, useQueryClient, type UseQueryResult } from '@tanstack/react-query'
import { readFullState } from '../../shared/operator/pages.ts'
import type { FlowEntry, State } from '../../shared/model/views.ts'
import { useClient } from '../session.ts'

interface LiveState {
  state: State
  sequence: number
  refetchIntervalMs: number
}

/** The interval while nothing changes. A long poll on a final transaction returns immediately. */
const idleRefetchIntervalMs = 2000

/** Returns the state of `txId` without step payloads, refetched whenever a long poll reports a change. */
export function useLiveState(txId: string): UseQueryResult<LiveState> {
  const client = useClient()
  return useQuery({
    queryKey: ['state', txId],
    async queryFn({ client: queryClient, queryKey, signal }): Promise<LiveState> {
      const cached = queryClient.getQueryState<LiveState>(queryKey)
      const previous = cached?.isInvalidated || cached?.error ? undefined : cached?.data
      const { metadata } = await client.status(
        txId,
        previous ? { poll: 'long', after: previous.sequence, signal } : { signal },
      )
      const sequence = metadata.sequenceOfUpdate
      if (previous?.sequence === sequence && previous.state.webhook.status !== 'pending') {
        return { ...previous, refetchIntervalMs: idleRefetchIntervalMs }
      }
      const startedAt = performance.now()
      const state = await readFullState(client, txId, { payloads: false, signal })
      // The interval grows with the read time, so that a large state leaves the page responsive.
      const refetchIntervalMs = Math.max(
        previous?.sequence === sequence ? idleRefetchIntervalMs : 250,
        4 * (performance.now() - startedAt),
      )
      return { state, sequence, refetchIntervalMs }
    },
    refetchInterval: ({ state }) => (state.error ? 5000 : state.data?.refetchIntervalMs),
    structuralSharing: false,
    gcTime: 0,
  })
}

/** Returns one flow entry with its payloads. It is refetched when the entry ends and so has an output. */
export function useFullEntry(txId: string, { i, ts3 }: FlowEntry): UseQueryResult<FlowEntry> {
  const client = useClient()
  return useQuery({
    queryKey: ['entry', txId, i, ts3],
    queryFn: async ({ signal }) => (await client.state(txId, { flowFrom: i, signal })).flow[0]!,
    staleTime: 'static',
    gcTime: 0,
  })
}

/** Returns a function that awaits an action and then refetches all queries, so that the page shows its effect. */
export function useActionRunner(): <Result>(action: Promise<Result>) => Promise<Result> {
  const queryClient = useQueryClient()
  return async (action) => {
    const result = await action
    void queryClient.invalidateQueries()
    return result
  }
}

import { Box, Text } from '@radix-ui/themes'
import { useQuery } from '@tanstack/react-query'
import { type ReactNode, useState } from 'react'
import type { UnhandledEventListOptions } from '../../shared/client/index.ts'
import { unhandledReasons } from '../../shared/model/requests.ts'
import { CursorPager } from '../components/cursor-pager.tsx'
import { FilterBar, FilterInput, FilterSelect, useUrlFilter } from '../components/filter-bar.tsx'
import { EmptyState, ErrorCallout, Loading, Page } from '../components/page.tsx'
import { useClient } from '../session.ts'
import { UnhandledEventRow } from './unhandled-event-row.tsx'

export function UnhandledEventsPage(): ReactNode {
  const filter: UnhandledEventListOptions = useUrlFilter(['webhook', 'reason'])
  return (
    <Page title="Unhandled events">
      <Text size="2" color="gray">
        Provider events that were acknowledged but that no step has read. Click an event for its value.
      </Text>
      <FilterBar>
        <FilterInput name="webhook" label="Webhook" />
        <FilterSelect name="reason" label="Reason" options={unhandledReasons} />
      </FilterBar>
      <div className="panel">
        <UnhandledEventList key={JSON.stringify(filter)} filter={filter} />
      </div>
    </Page>
  )
}

function UnhandledEventList({ filter }: { filter: UnhandledEventListOptions }): ReactNode {
  const client = useClient()
  const [cursors, setCursors] = useState<string[]>([])
  const cursor = cursors.at(-1)
  const { data: page, error } = useQuery({
    queryKey: ['unhandledEvents', filter, cursor],
    queryFn: ({ signal }) => client.listUnhandledEvents({ ...filter, cursor }, { signal }),
    refetchInterval: 5000,
  })
  const isFiltered = Object.keys(filter).length > 0 || cursor !== undefined
  return (
    <>
      {error && (
        <Box p="3">
          <ErrorCallout error={error} />
        </Box>
      )}
      {!page && !error && <Loading />}
      {page?.events.length === 0 && (
        <EmptyState>{isFiltered ? 'No event matches these filters.' : 'No event is unhandled.'}</EmptyState>
      )}
      {page && page.events.length > 0 && (
        <div className="entry-row event-row ruler" aria-hidden>
          <span>Target</span>
          <span>Reason</span>
          <span>Webhook</span>
          <span>Switch</span>
          <span className="number">Unhandled</span>
        </div>
      )}
      {page?.events.map((event) => (
        <UnhandledEventRow key={event.id} event={event} />
      ))}
      <CursorPager cursors={cursors} nextCursor={page?.cursor} onChange={setCursors} />
    </>
  )
}

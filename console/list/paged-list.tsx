import { Box } from '@radix-ui/themes'
import { useQuery } from '@tanstack/react-query'
import { type ReactNode, useState } from 'react'
import type { Filter } from '../../shared/operator/pages.ts'
import { CursorPager } from '../components/cursor-pager.tsx'
import { EmptyState, Loading, ErrorCallout } from '../components/page.tsx'
import { useClient } from '../session.ts'
import { type Selection, TransactionTable } from './transaction-table.tsx'

interface PagedListProps {
  filter: Filter
  emptyMessage: string
  pageSize: number
  selection?: Selection | undefined
}

/** Shows one page of the matches of `filter` and refreshes it periodically. Change its `key` when `filter` changes. */
export function PagedList({ filter, emptyMessage, pageSize, selection }: PagedListProps): ReactNode {
  const client = useClient()
  const [cursors, setCursors] = useState<string[]>([])
  const { data: page, error } = useQuery({
    queryKey: ['list', filter, pageSize, cursors.at(-1)],
    async queryFn() {
      const { transactions, cursor } = await client.list({ ...filter, limit: pageSize, cursor: cursors.at(-1) })
      return { rows: transactions.map((summary) => summary.metadata), cursor }
    },
    refetchInterval: 5000,
  })

  const nextCursor = page?.cursor
  return (
    <>
      {error && (
        <Box p="3">
          <ErrorCallout error={error} />
        </Box>
      )}
      {!page && !error && <Loading />}
      {page && page.rows.length > 0 && <TransactionTable rows={page.rows} selection={selection} />}
      {page?.rows.length === 0 && (
        <EmptyState>{nextCursor || cursors.length > 0 ? 'Nothing on this page.' : emptyMessage}</EmptyState>
      )}
      <CursorPager cursors={cursors} nextCursor={nextCursor} onChange={setCursors} />
    </>
  )
}

import { type ReactNode, useState } from 'react'
import { type BulkAction, bulkTargetFilters } from '../../shared/operator/bulk.ts'
import type { Filter } from '../../shared/operator/pages.ts'
import { Page } from '../components/page.tsx'
import { BulkDialog } from './bulk-dialog.tsx'
import { Filters, useFilter } from './filters.tsx'
import { PagedList } from './paged-list.tsx'

interface ListPageProps {
  title: string
  emptyMessage: string
  /** Restricts the list to the targets of this action, and shows the action's button. */
  action?: BulkAction
}

const emptySelection: ReadonlySet<string> = new Set()

export function ListPage({ title, emptyMessage, action }: ListPageProps): ReactNode {
  const userFilter = useFilter()
  const filter: Filter = { ...userFilter, ...(action && bulkTargetFilters[action]) }
  const filterKey = JSON.stringify(filter)
  // A selection is valid for one filter only, so that no action applies to rows that the filter hides.
  const [selection, setSelection] = useState({ filterKey, txIds: emptySelection })
  const txIds = selection.filterKey === filterKey ? selection.txIds : emptySelection
  const selectTxIds = (next: ReadonlySet<string>): void => setSelection({ filterKey, txIds: next })

  return (
    <Page
      title={title}
      headerControls={
        action && (
          <BulkDialog action={action} filter={filter} selected={txIds} onFinished={() => selectTxIds(emptySelection)} />
        )
      }
    >
      <Filters withStatus={action !== 'resume'} />
      <div className="panel">
        <PagedList
          key={filterKey}
          filter={filter}
          pageSize={50}
          emptyMessage={Object.keys(userFilter).length > 0 ? 'No transaction matches these filters.' : emptyMessage}
          selection={action && { txIds, onChange: selectTxIds }}
        />
      </div>
    </Page>
  )
}

import type { ReactNode } from 'react'
import type { Filter } from '../../shared/operator/pages.ts'
import { statuses } from '../../shared/model/views.ts'
import { FilterBar, FilterInput, FilterSelect, useUrlFilter } from '../components/filter-bar.tsx'
import { useStats } from '../session.ts'

export function useFilter(): Filter {
  return useUrlFilter(['status', 'transactionType', 'owner', 'from', 'to', 'parent'])
}

export function Filters({ withStatus }: { withStatus: boolean }): ReactNode {
  const { parent } = useFilter()
  const { data: stats } = useStats()
  return (
    <FilterBar>
      {withStatus && <FilterSelect name="status" label="Status" options={statuses} />}
      <FilterSelect name="transactionType" label="Type" options={stats?.pipelines.map(({ name }) => name) ?? []} />
      <FilterInput name="owner" label="Owner" />
      <FilterInput name="from" label="Started from" type="datetime-local" />
      <FilterInput name="to" label="Started before" type="datetime-local" />
      {parent !== undefined && <FilterInput name="parent" label="Parent" />}
    </FilterBar>
  )
}

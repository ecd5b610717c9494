import { Checkbox, Text } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { formatDuration } from '../../shared/operator/format.ts'
import type { Summary } from '../../shared/model/views.ts'
import { abbreviateTxId, TextLink, getTransactionPath } from '../components/links.tsx'
import { StatusBadge } from '../components/status.tsx'
import { Time } from '../components/time.tsx'

export type Row = Summary['metadata']

export interface Selection {
  txIds: ReadonlySet<string>
  onChange: (txIds: ReadonlySet<string>) => void
}

export function TransactionTable({ rows, selection }: { rows: Row[]; selection?: Selection | undefined }): ReactNode {
  return (
    <table className="table transactions">
      <thead>
        <tr>
          {selection && (
            <th className="selection">
              <SelectionCheckbox label="Select all shown" txIds={rows.map((row) => row.txId)} selection={selection} />
            </th>
          )}
          <th>Transaction</th>
          <th>Status</th>
          <th>Type</th>
          <th>Owner</th>
          <th>Note</th>
          <th>Started</th>
          <th className="number">Duration</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.txId}>
            {selection && (
              <td className="selection">
                <SelectionCheckbox
                  label={`Select ${row.externalId ?? row.txId}`}
                  txIds={[row.txId]}
                  selection={selection}
                />
              </td>
            )}
            <td className="name clip" title={row.txId}>
              <TextLink to={getTransactionPath(row.txId)}>
                {row.externalId ?? <span className="mono">{abbreviateTxId(row.txId)}</span>}
              </TextLink>
            </td>
            <td>
              <StatusBadge status={row.status} />
            </td>
            <td className="clip">{row.transactionType}</td>
            <td className="clip">{row.owner}</td>
            <td className="note clip" title={row.completionNote ?? undefined}>
              {row.completionNote && <Text color="gray">{row.completionNote}</Text>}
            </td>
            <td>
              <Time at={row.startTime} relative />
            </td>
            <td className="number">
              {row.completionTime && formatDuration(Date.parse(row.completionTime) - Date.parse(row.startTime))}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  )
}

function SelectionCheckbox({
  label,
  txIds,
  selection,
}: {
  label: string
  txIds: string[]
  selection: Selection
}): ReactNode {
  function updateSelection(checked: boolean): void {
    const next = new Set(selection.txIds)
    for (const txId of txIds) next[checked ? 'add' : 'delete'](txId)
    selection.onChange(next)
  }
  const checked = txIds.every((txId) => selection.txIds.has(txId))
  return <Checkbox aria-label={label} checked={checked} onCheckedChange={(value) => updateSelection(value === true)} />
}

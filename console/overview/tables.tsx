import { Text } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { formatDuration } from '../../shared/operator/format.ts'
import type { MinuteStats, Stats } from '../../shared/model/views.ts'
import { getListPath, TextLink } from '../components/links.tsx'
import { PropertyList, Panel } from '../components/page.tsx'
import { sumMinutes } from './series.ts'

/** A table whose first column has labels and whose other columns are right-aligned numbers. */
function NumberTable({
  headers,
  rows,
}: {
  headers: string[]
  rows: [key: string, ...cells: ReactNode[]][]
}): ReactNode {
  const getAlignment = (column: number): string | undefined => (column > 0 ? 'number' : undefined)
  return (
    <div className="scroll">
      <table className="table">
        <thead>
          <tr>
            {headers.map((label, column) => (
              <th key={label} className={getAlignment(column)}>
                {label}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([key, ...cells]) => (
            <tr key={key}>
              {cells.map((cell, column) => (
                <td key={column} className={getAlignment(column)}>
                  {typeof cell === 'number' ? cell.toLocaleString() : (cell ?? '–')}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

export function Pipelines({
  pipelines,
  minutes,
}: {
  pipelines: Stats['pipelines']
  minutes: MinuteStats[]
}): ReactNode {
  const sortedPipelines = pipelines
    .map((pipeline) => ({ ...pipeline, ...sumMinutes(minutes.filter((minute) => minute.pipeline === pipeline.name)) }))
    .toSorted((a, b) => b.started - a.started)
  return (
    <Panel title="Pipelines" flush>
      <NumberTable
        headers={['Pipeline', 'Node group', 'Started', 'Succeeded', 'Failed', 'Failure rate', 'Mean', 'Worst p99']}
        rows={sortedPipelines.map((totals) => [
          totals.name,
          <TextLink key="name" to={getListPath({ transactionType: totals.name })}>
            {totals.name}
          </TextLink>,
          totals.nodeGroup,
          totals.started,
          totals.success,
          totals.failed,
          totals.ended > 0 ? `${((100 * totals.failed) / totals.ended).toFixed(1)}%` : null,
          totals.mean === null ? null : formatDuration(totals.mean),
          totals.p99 === null ? null : formatDuration(totals.p99),
        ])}
      />
    </Panel>
  )
}

const bufferWarningUsage = 0.8
const lagWarningMs = 10_000
/** The sweeper runs each minute. */
const sweepWarningMs = 150_000

function Lag({ ms, warningMs = lagWarningMs }: { ms: number; warningMs?: number }): ReactNode {
  return <Text color={ms > warningMs ? 'red' : undefined}>{formatDuration(ms)}</Text>
}

export function NodeGroups({ stats }: { stats: Stats }): ReactNode {
  return (
    <Panel title="Queues" flush>
      <NumberTable
        headers={['Node group', 'Queued', 'Oldest', 'Runners']}
        rows={stats.nodeGroups.map(({ name, queued, queueAgeMs, runners }) => [
          name,
          name,
          queued,
          queued > 0 ? <Lag key="age" ms={queueAgeMs} /> : null,
          runners,
        ])}
      />
    </Panel>
  )
}

export function Background({ stats }: { stats: Stats }): ReactNode {
  const { timers, archive, webhooks, events, sweptAgoMs } = stats
  const formatCounts = (counts: Record<string, number>): string =>
    Object.entries(counts)
      .map(([label, count]) => `${count.toLocaleString()} ${label}`)
      .join(' · ')
  const renderBacklog = ({ waiting, lagMs }: Stats['timers'], warningMs: number): ReactNode => (
    <span>
      {formatCounts({ waiting })} · <Lag ms={lagMs} warningMs={warningMs} /> behind
    </span>
  )
  return (
    <Panel title="Background work">
      <PropertyList
        properties={{
          Timers: renderBacklog(timers, lagWarningMs),
          Archive: renderBacklog(archive, sweepWarningMs),
          Webhooks: formatCounts(webhooks),
          'Provider events': (
            <span>
              {formatCounts({ buffered: events.held })} ·{' '}
              <TextLink to="/unhandled-events">{formatCounts({ unhandled: events.unhandled })}</TextLink>
            </span>
          ),
          'Event buffer': (
            <Text color={events.bufferUsage > bufferWarningUsage ? 'red' : undefined}>
              {Math.floor(100 * events.bufferUsage)}% used by the fullest webhook
            </Text>
          ),
          Sweeper:
            sweptAgoMs === null ? (
              'has not run yet'
            ) : (
              <span>
                ran <Lag ms={sweptAgoMs} warningMs={sweepWarningMs} /> ago
              </span>
            ),
        }}
      />
    </Panel>
  )
}

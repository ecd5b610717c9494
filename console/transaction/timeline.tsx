import { ChevronLeftIcon, ChevronRightIcon } from '@radix-ui/react-icons'
import { Badge, Button, Flex, Grid, Text, TextField } from '@radix-ui/themes'
import { memo, type ReactNode, useMemo, useState } from 'react'
import { type TimelineRow, buildTimeline } from '../../shared/operator/timeline.ts'
import { formatCount, formatDuration, formatStatus } from '../../shared/operator/format.ts'
import type { State } from '../../shared/model/views.ts'
import { JsonView } from '../components/json-view.tsx'
import { EmptyState, PropertyList, Loading, Panel, ErrorCallout } from '../components/page.tsx'
import { statusStyles } from '../components/status.tsx'
import { Time, useNow } from '../components/time.tsx'
import { useFullEntry } from './live-state.ts'
import { type TimeScale, createTimeScale } from './time-scale.ts'

const pageSize = 50
const maxIndentDepth = 8

function getEndTime(row: TimelineRow, now: number): number {
  return Math.max(row.end ?? now, row.entry.ts1)
}

function matchesFilter({ name, status, entry }: TimelineRow, text: string): boolean {
  return [name, formatStatus(status), entry.phase, entry.note, entry.error].some((value) =>
    value?.toLowerCase().includes(text),
  )
}

export function Timeline({ state }: { state: State }): ReactNode {
  const now = useNow()
  const [text, setText] = useState('')
  // The last page is the default, because it contains the current step.
  const [selectedOffset, setSelectedOffset] = useState(Infinity)
  const allRows = useMemo(() => buildTimeline(state), [state])
  const rows = useMemo(
    () => (text ? allRows.filter((row) => matchesFilter(row, text.toLowerCase())) : allRows),
    [allRows, text],
  )

  const lastPageOffset = Math.max(0, rows.length - pageSize)
  const offset = Math.min(selectedOffset, lastPageOffset)
  const visibleRows = rows.slice(offset, offset + pageSize)
  const scale = createTimeScale(visibleRows.flatMap((row) => [row.entry.ts1, getEndTime(row, now)]))

  const filter = allRows.length > pageSize && (
    <TextField.Root
      size="1"
      aria-label="Filter steps"
      placeholder="Name, status or error"
      value={text}
      onChange={(event) => setText(event.target.value)}
    />
  )
  const renderPageButton = (label: ReactNode, targetOffset: number): ReactNode => (
    <Button
      size="1"
      variant="soft"
      disabled={Math.min(Math.max(0, targetOffset), lastPageOffset) === offset}
      onClick={() => setSelectedOffset(targetOffset >= lastPageOffset ? Infinity : Math.max(0, targetOffset))}
    >
      {label}
    </Button>
  )
  return (
    <Panel title="Timeline" headerControls={filter} flush>
      {visibleRows.length === 0 && (
        <EmptyState>{allRows.length === 0 ? 'No step has begun.' : 'No step matches.'}</EmptyState>
      )}
      {visibleRows.length > 0 && <Ruler scale={scale} origin={allRows[0]!.entry.ts1} />}
      {visibleRows.map((row) => (
        <Entry key={row.entry.i} row={row} end={getEndTime(row, now)} scale={scale} state={state} />
      ))}
      {lastPageOffset > 0 && (
        <Flex className="pager">
          <Text color="gray">
            {(offset + 1).toLocaleString()} to {(offset + visibleRows.length).toLocaleString()} of{' '}
            {rows.length.toLocaleString()}
          </Text>
          {renderPageButton('First', 0)}
          {renderPageButton(<ChevronLeftIcon aria-label="Earlier" />, offset - pageSize)}
          {renderPageButton(<ChevronRightIcon aria-label="Later" />, offset + pageSize)}
          {renderPageButton('Last', lastPageOffset)}
        </Flex>
      )}
    </Panel>
  )
}

function Ruler({ scale, origin }: { scale: TimeScale; origin: number }): ReactNode {
  return (
    <div className="entry-row ruler" aria-hidden>
      <span>Step</span>
      <span className="ruler-marks">
        <span>{formatDuration(scale.start - origin)}</span>
        {scale.breaks.length > 0 && <span>long waits are compressed</span>}
        <span>{formatDuration(scale.end - origin)}</span>
      </span>
      <span className="number">Duration</span>
    </div>
  )
}

function Entry({
  row,
  end,
  scale,
  state,
}: {
  row: TimelineRow
  end: number
  scale: TimeScale
  state: State
}): ReactNode {
  const { entry, name, status, depth } = row
  const [open, setOpen] = useState(false)
  const { color, Icon } = statusStyles[status]
  const [left, right] = [scale.getPosition(entry.ts1), scale.getPosition(end)]
  return (
    <div className="entry" data-phase={entry.phase}>
      <button className="entry-row" aria-expanded={open} onClick={() => setOpen(!open)}>
        <span className="entry-name" style={{ paddingLeft: Math.min(depth, maxIndentDepth) * 16 }}>
          <Text
            color={color}
            className="entry-icon"
            role="img"
            aria-label={formatStatus(status)}
            title={formatStatus(status)}
          >
            <Icon />
          </Text>
          <span className="clip">{name}</span>
          {(entry.phase === 'rollback' || entry.phase === 'abandon') && <Badge color="orange">{entry.phase}</Badge>}
          {entry.failedAttempts > 0 && <Badge color="red">{formatCount(entry.failedAttempts, 'error')}</Badge>}
        </span>
        <span className="entry-track">
          <span
            className="entry-bar"
            data-accent-color={color}
            data-open={row.end === undefined}
            style={{ left: `min(${100 * left}%, 100% - 4px)`, width: `${100 * (right - left)}%` }}
          />
          {scale.breaks
            .filter((at) => at > left && at < right)
            .map((at) => (
              <span key={at} className="entry-break" style={{ left: `${100 * at}%` }} />
            ))}
        </span>
        <span className="number">{formatDuration(end - entry.ts1)}</span>
      </button>
      {open && <EntryDetail row={row} state={state} />}
    </div>
  )
}

/** Memoized, because the parent renders every second and the payloads may be large. */
const EntryDetail = memo(function EntryDetail({
  row: { entry, status },
  state,
}: {
  row: TimelineRow
  state: State
}): ReactNode {
  const { data: fullEntry, error } = useFullEntry(state.txId, entry)
  const definition = state.steps[entry.stepId]?.stepDefinition
  return (
    <Flex direction="column" gap="3" className="entry-detail">
      <PropertyList
        properties={{
          Status: formatStatus(status),
          Note: entry.note,
          Entered: <Time at={entry.ts1} />,
          'Queued for': entry.ts2 > entry.ts1 && formatDuration(entry.ts2 - entry.ts1),
          Slept: entry.sleeps > 0 && formatCount(entry.sleeps, 'time'),
          'Failed attempts': entry.failedAttempts > 0 && entry.failedAttempts,
          'Node group': entry.vog_nodeGroup,
        }}
      />
      {entry.error !== null && <pre className="error-text">{entry.error}</pre>}
      <ErrorCallout error={error} />
      {!fullEntry && !error && <Loading />}
      <Grid columns={{ initial: '1', sm: '2' }} gap="3" align="start">
        {fullEntry && <JsonView label="Step input" value={fullEntry.input} />}
        {fullEntry && fullEntry.ts3 > 0 && <JsonView label="Step output" value={fullEntry.output} />}
        {typeof definition === 'object' && Object.keys(definition).length > 1 && (
          <JsonView label="Definition" value={definition} />
        )}
      </Grid>
    </Flex>
  )
})

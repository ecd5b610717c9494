import { Flex, Grid, SegmentedControl, Text } from '@radix-ui/themes'
import { type ReactNode, useState } from 'react'
import { Link } from 'wouter'
import { formatDuration } from '../../shared/operator/format.ts'
import type { Stats } from '../../shared/model/views.ts'
import { Select } from '../components/select.tsx'
import { getListPath } from '../components/links.tsx'
import { Loading, Page, ErrorCallout } from '../components/page.tsx'
import { statusStyles } from '../components/status.tsx'
import { useStats } from '../session.ts'
import { Chart, type Series } from './chart.tsx'
import { buildSeries } from './series.ts'
import { Background, NodeGroups, Pipelines } from './tables.tsx'

const throughput: Series[] = [
  { key: 'ended', label: 'ended', color: 'indigo' },
  { key: 'started', label: 'started', color: 'cyan', line: true },
]
const latency: Series[] = [
  { key: 'mean', label: 'mean', color: 'indigo', line: true },
  { key: 'p99', label: 'worst p99', color: 'amber', line: true },
]
const failures = (['failed', 'aborted', 'cancelled'] as const).map((key): Series => ({
  key,
  label: key,
  color: statusStyles[key].color,
}))

const compactFormat = new Intl.NumberFormat('en-US', { notation: 'compact' })
const formatCompactNumber = (count: number): string => compactFormat.format(count)

export function OverviewPage(): ReactNode {
  const { data: stats, error } = useStats()
  return (
    <Page title="Overview">
      <ErrorCallout error={error} />
      {!stats && !error && <Loading />}
      {stats && (
        <>
          <Counts stats={stats} />
          <Activity stats={stats} />
          <Grid columns={{ initial: '1', md: '2' }} gap="4" align="start">
            <NodeGroups stats={stats} />
            <Background stats={stats} />
          </Grid>
        </>
      )}
    </Page>
  )
}

function Counts({ stats }: { stats: Stats }): ReactNode {
  return (
    <Grid columns={{ initial: '2', xs: '3', md: '6' }} gap="3">
      {(['queued', 'running', 'sleeping', 'stuck', 'success', 'failed'] as const).map((status) => {
        const { color, Icon } = statusStyles[status]
        const isUrgent = status === 'stuck' && stats.counts.stuck > 0
        return (
          <Link
            key={status}
            href={status === 'stuck' ? '/stuck' : getListPath({ status })}
            className="panel tile"
            data-urgent={isUrgent}
          >
            <Text size="2" color={color} className="tile-label">
              <Icon /> {status}
            </Text>
            <Text size="7" weight="medium">
              {stats.counts[status].toLocaleString()}
            </Text>
          </Link>
        )
      })}
    </Grid>
  )
}

function Activity({ stats }: { stats: Stats }): ReactNode {
  const [pipeline, setPipeline] = useState('')
  const [group, setGroup] = useState('')
  const [windowMinutes, setWindowMinutes] = useState(60)

  const nodeGroupByPipeline = new Map(stats.pipelines.map(({ name, nodeGroup }) => [name, nodeGroup]))
  const isSelected = (name: string): boolean =>
    (!pipeline || name === pipeline) && (!group || nodeGroupByPipeline.get(name) === group)
  const minutes = stats.minutes.filter(
    (minute) => isSelected(minute.pipeline) && minute.time > stats.time - windowMinutes * 60_000,
  )
  const points = buildSeries(minutes, stats.time, windowMinutes)
  return (
    <>
      <Flex gap="3" wrap="wrap">
        <Select
          label="Pipeline"
          emptyLabel="All pipelines"
          value={pipeline}
          options={[...nodeGroupByPipeline.keys()]}
          onChange={setPipeline}
        />
        <Select
          label="Node group"
          emptyLabel="All node groups"
          value={group}
          options={[...nodeGroupByPipeline.values()]}
          onChange={setGroup}
        />
        <SegmentedControl.Root
          ml={{ xs: 'auto' }}
          value={String(windowMinutes)}
          onValueChange={(value) => setWindowMinutes(Number(value))}
        >
          <SegmentedControl.Item value="15">15 minutes</SegmentedControl.Item>
          <SegmentedControl.Item value="60">1 hour</SegmentedControl.Item>
        </SegmentedControl.Root>
      </Flex>
      <Grid columns={{ initial: '1', md: '3' }} gap="4">
        <Chart title="Throughput per minute" points={points} series={throughput} format={formatCompactNumber} />
        <Chart title="Latency" points={points} series={latency} format={formatDuration} />
        <Chart title="Failures" points={points} series={failures} format={formatCompactNumber} />
      </Grid>
      <Pipelines pipelines={stats.pipelines.filter(({ name }) => isSelected(name))} minutes={minutes} />
    </>
  )
}

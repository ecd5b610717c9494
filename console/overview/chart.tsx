import { Flex, Text } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { Bar, CartesianGrid, ComposedChart, Line, Tooltip, XAxis, YAxis } from 'recharts'
import { Panel } from '../components/page.tsx'
import type { Point, Totals } from './series.ts'

export interface Series {
  key: keyof Totals
  label: string
  /** The name of a Radix colour scale. */
  color: string
  line?: boolean
}

interface ChartProps {
  title: string
  points: Point[]
  series: Series[]
  format: (value: number) => string
}

const timeFormat = new Intl.DateTimeFormat(undefined, { timeStyle: 'short', hourCycle: 'h23' })
const axisProps = { tickLine: false, axisLine: false, tick: { fill: 'var(--gray-11)', fontSize: 11 } }

export function Chart({ title, points, series, format }: ChartProps): ReactNode {
  const tickMs = (points.length > 15 ? 15 : 5) * 60_000
  const ticks = points.map(({ time }) => time).filter((time) => time % tickMs === 0)
  // A point between two gaps has no line segment, so it needs a dot to be visible.
  const hasGaps = (key: keyof Totals): boolean => points.some((point) => point[key] === null)
  const legend = (
    <Flex gap="3">
      {series.map(({ key, label, color }) => (
        <Text key={key} size="1" color="gray">
          <span className="swatch" style={{ background: `var(--${color}-9)` }} />
          {label}
        </Text>
      ))}
    </Flex>
  )
  return (
    <Panel title={title} headerControls={legend}>
      <ComposedChart responsive width="100%" height={170} data={points} margin={{ top: 6, right: 14 }} title={title}>
        <CartesianGrid vertical={false} stroke="var(--gray-a4)" />
        <XAxis
          {...axisProps}
          dataKey="time"
          ticks={ticks}
          interval={0}
          tickFormatter={(time: number) => timeFormat.format(time)}
        />
        <YAxis
          {...axisProps}
          width="auto"
          allowDecimals={false}
          tickFormatter={(value: number) => format(value).replace(' ', '')}
        />
        <Tooltip
          isAnimationActive={false}
          cursor={{ stroke: 'var(--gray-a6)' }}
          contentStyle={{
            background: 'var(--color-panel)',
            borderColor: 'var(--gray-6)',
            borderRadius: 6,
            fontSize: 12,
          }}
          labelFormatter={(time) => timeFormat.format(Number(time))}
          formatter={(value) => format(Number(value))}
        />
        {series.map(({ key, label, color, line }) => {
          const cssColor = `var(--${color}-9)`
          const seriesProps = { dataKey: key, name: label, isAnimationActive: false }
          return line ? (
            <Line
              key={key}
              {...seriesProps}
              stroke={cssColor}
              strokeWidth={1.5}
              dot={hasGaps(key) && { r: 1.5, fill: cssColor }}
            />
          ) : (
            <Bar key={key} {...seriesProps} stackId="all" fill={cssColor} />
          )
        })}
      </ComposedChart>
    </Panel>
  )
}

import { ExclamationTriangleIcon } from '@radix-ui/react-icons'
import { Callout, DataList, Flex, Heading, Spinner, Text } from '@radix-ui/themes'
import type { ReactNode } from 'react'

interface SectionProps {
  title: string
  /** Controls at the right of the title. */
  headerControls?: ReactNode
  children: ReactNode
}

export function Page({ title, badge, headerControls, children }: SectionProps & { badge?: ReactNode }): ReactNode {
  return (
    <Flex direction="column" gap="4">
      <title>{`${title} · txyard`}</title>
      <Flex align="center" justify="between" gap="3" wrap="wrap">
        <Flex align="center" gap="3" minWidth="0">
          <Heading size="6" className="wrap">
            {title}
          </Heading>
          {badge}
        </Flex>
        {headerControls}
      </Flex>
      {children}
    </Flex>
  )
}

/** With `flush`, the content has no padding, which suits tables. */
export function Panel({ title, headerControls, flush, children }: SectionProps & { flush?: boolean }): ReactNode {
  return (
    <section className="panel" aria-label={title}>
      <header>
        <Heading as="h2" size="2" weight="medium">
          {title}
        </Heading>
        {headerControls}
      </header>
      <div className={flush ? undefined : 'panel-body'}>{children}</div>
    </section>
  )
}

/** Renders labelled values, omitting those that are null, undefined or false. */
export function PropertyList({ properties }: { properties: Record<string, ReactNode> }): ReactNode {
  return (
    <DataList.Root size="2" className="property-list">
      {Object.entries(properties)
        .filter(([, value]) => value !== null && value !== false && value !== undefined)
        .map(([label, value]) => (
          <DataList.Item key={label}>
            <DataList.Label minWidth="0">{label}</DataList.Label>
            <DataList.Value className="wrap">{value}</DataList.Value>
          </DataList.Item>
        ))}
    </DataList.Root>
  )
}

export function Field({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    <label className="field">
      <Text size="1" color="gray" weight="medium">
        {label}
      </Text>
      {children}
    </label>
  )
}

export function EmptyState({ children }: { children: ReactNode }): ReactNode {
  return (
    <Text as="div" size="2" color="gray" align="center" className="empty wrap">
      {children}
    </Text>
  )
}

export function Loading(): ReactNode {
  return (
    <Flex justify="center" p="7" role="status" aria-label="Loading">
      <Spinner size="3" />
    </Flex>
  )
}

export function ErrorCallout({ error }: { error: Error | null }): ReactNode {
  if (!error) return null
  return (
    <Callout.Root color="red" size="1" role="alert">
      <Callout.Icon>
        <ExclamationTriangleIcon />
      </Callout.Icon>
      <Callout.Text className="wrap">{error.message}</Callout.Text>
    </Callout.Root>
  )
}

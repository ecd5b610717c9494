import { Flex, Grid, Text } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { describeState } from '../../shared/operator/format.ts'
import type { State } from '../../shared/model/views.ts'
import { PagedList } from '../list/paged-list.tsx'
import { JsonView } from '../components/json-view.tsx'
import { getListPath, abbreviateTxId, TextLink } from '../components/links.tsx'
import { Loading, Page, Panel, ErrorCallout } from '../components/page.tsx'
import { statusStyles, StatusBadge } from '../components/status.tsx'
import { useNow } from '../components/time.tsx'
import { Actions } from './actions.tsx'
import { useLiveState } from './live-state.ts'
import { Details, History, Switches, Webhook } from './side-panels.tsx'
import { Timeline } from './timeline.tsx'

export function TransactionPage({ txId }: { txId: string }): ReactNode {
  const { data: liveState, error } = useLiveState(txId)
  if (!liveState)
    return <Page title={abbreviateTxId(txId)}>{error ? <ErrorCallout error={error} /> : <Loading />}</Page>

  const { state } = liveState
  return (
    <Page
      title={state.externalId ?? abbreviateTxId(txId)}
      badge={<StatusBadge status={state.transactionData.status} size="2" />}
      headerControls={<Actions state={state} />}
    >
      <ErrorCallout error={error && new Error(`This page may be out of date. ${error.message}`)} />
      <StatusBanner state={state} />
      <div className="columns">
        <Flex direction="column" gap="4">
          <Timeline state={state} />
          <Children state={state} />
          <Data state={state} />
        </Flex>
        <Flex direction="column" gap="4">
          <Details state={state} />
          <Switches state={state} />
          <Webhook state={state} />
          <History state={state} />
        </Flex>
      </div>
    </Page>
  )
}

function StatusBanner({ state }: { state: State }): ReactNode {
  const { headline, details, error } = describeState(state, useNow())
  const { color, Icon } = statusStyles[state.transactionData.status]
  return (
    <section className="status-banner" data-accent-color={color} aria-label="Current status">
      <Icon />
      <Flex direction="column" gap="1" minWidth="0" flexGrow="1">
        <Text size="3" weight="medium" className="wrap" aria-live="polite">
          {headline}
        </Text>
        <Text size="2" className="status-banner-details wrap">
          {details.join(' · ')}
        </Text>
        {error !== null && <pre className="error-text">{error.split('\n')[0]}</pre>}
      </Flex>
    </section>
  )
}

function Children({ state: { txId, flow } }: { state: State }): ReactNode {
  if (!flow.some((entry) => entry.stepType === 'util/parallel')) return null
  const filter = (
    <Text size="1">
      <TextLink to={getListPath({ parent: txId })}>Filter</TextLink>
    </Text>
  )
  return (
    <Panel title="Children" headerControls={filter} flush>
      <PagedList filter={{ parent: txId }} pageSize={10} emptyMessage="No child has started." />
    </Panel>
  )
}

function Data({ state: { transactionData: data, progressReport } }: { state: State }): ReactNode {
  return (
    <Panel title="Data">
      <Grid columns={{ initial: '1', sm: 'repeat(auto-fit, minmax(280px, 1fr))' }} gap="3" align="start">
        <JsonView label="Input" value={data.transactionInput} />
        {data.transactionOutput !== null && <JsonView label="Output" value={data.transactionOutput} />}
        {progressReport !== null && <JsonView label="Progress report" value={progressReport} />}
      </Grid>
    </Panel>
  )
}

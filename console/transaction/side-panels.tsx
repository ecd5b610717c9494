import { Badge, Flex, Text } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import type { State, StatePage } from '../../shared/client/index.ts'
import { describeAction } from '../../shared/operator/format.ts'
import { CopyButton } from '../components/copy-button.tsx'
import { JsonView } from '../components/json-view.tsx'
import { getListPath, abbreviateTxId, TextLink, getTransactionPath } from '../components/links.tsx'
import { PropertyList, Panel } from '../components/page.tsx'
import { StatusBadge } from '../components/status.tsx'
import { Time } from '../components/time.tsx'

export function Details({ state }: { state: StatePage }): ReactNode {
  const { txId, owner, parent, references } = state
  const { transactionType, startTime, completionTime } = state.transactionData
  return (
    <Panel title="Details">
      <PropertyList
        properties={{
          txId: (
            <Flex gap="2" align="center">
              <span className="mono" title={txId}>
                {abbreviateTxId(txId)}
              </span>
              <CopyButton label="txId" getText={() => txId} />
            </Flex>
          ),
          Type: <TextLink to={getListPath({ transactionType })}>{transactionType}</TextLink>,
          Owner: <TextLink to={getListPath({ owner })}>{owner}</TextLink>,
          Parent: parent !== null && <TextLink to={getTransactionPath(parent)}>{abbreviateTxId(parent)}</TextLink>,
          References: references.length > 0 && (
            <div className="mono references">
              {references.map((reference) => (
                <div key={reference}>{reference}</div>
              ))}
            </div>
          ),
          Started: <Time at={startTime} />,
          Ended: completionTime !== null && <Time at={completionTime} />,
          'Node group': completionTime === null && state.current.nodeGroup,
          'Stored in': state.location === 'redis' ? 'Redis' : 'the archive',
          'Too large to show': state.omitted?.join(', ') || null,
        }}
      />
    </Panel>
  )
}

export function Switches({ state }: { state: State }): ReactNode {
  const switches = Object.entries(state.switches)
  if (switches.length === 0) return null
  return (
    <Panel title="Switches">
      <Flex direction="column" gap="2">
        {switches.map(([name, { value, unacknowledged }]) => (
          <JsonView key={name} label={name} value={value}>
            {unacknowledged && (
              <Badge color="amber" title="It has changed since a step last read it">
                unacknowledged
              </Badge>
            )}
          </JsonView>
        ))}
      </Flex>
    </Panel>
  )
}

export function Webhook({ state: { webhook, transactionData } }: { state: State }): ReactNode {
  if (transactionData.metadata.webhook === null) return null
  const renderTime = (time: number | null): ReactNode => !!time && <Time at={time} />
  return (
    <Panel title="Result webhook" headerControls={webhook.status && <StatusBadge status={webhook.status} />}>
      <PropertyList
        properties={{
          URL: transactionData.metadata.webhook,
          Event: webhook.type ?? 'none yet',
          Retries: webhook.retryCount > 0 && webhook.retryCount,
          'Last response': webhook.comment,
          'First attempt': webhook.initialAttempt !== webhook.latestAttempt && renderTime(webhook.initialAttempt),
          'Last attempt': renderTime(webhook.latestAttempt),
          'Next attempt': !!webhook.nextAttempt && <Time at={webhook.nextAttempt} relative />,
        }}
      />
    </Panel>
  )
}

export function History({ state }: { state: State }): ReactNode {
  if (state.history.length === 0) return null
  return (
    <Panel title="History">
      <ol className="history">
        {state.history.toReversed().map((entry, index) => (
          <li key={index}>
            <Text as="div" size="2" className="wrap">
              {describeAction(entry)}
            </Text>
            <Text size="1" color="gray">
              <Time at={entry.time} />
            </Text>
          </li>
        ))}
      </ol>
    </Panel>
  )
}

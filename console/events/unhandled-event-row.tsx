import { Badge, Flex } from '@radix-ui/themes'
import { type ReactNode, useState } from 'react'
import type { UnhandledEventEntry, UnhandledReason } from '../../shared/client/index.ts'
import { formatEventTarget } from '../../shared/operator/format.ts'
import { JsonView } from '../components/json-view.tsx'
import { abbreviateTxId, getTransactionPath, TextLink } from '../components/links.tsx'
import { PropertyList } from '../components/page.tsx'
import { Time } from '../components/time.tsx'

const reasonDescriptions: Record<UnhandledReason, string> = {
  finished: 'The transaction had already ended',
  notFound: 'No transaction matched the target',
  unread: 'The transaction ended before a step read the event',
  overwritten: 'Another write replaced the event before a step read it',
  rejected: 'The buffered event exceeded a limit',
}

export function UnhandledEventRow({ event }: { event: UnhandledEventEntry }): ReactNode {
  const [isOpen, setOpen] = useState(false)
  const target = formatEventTarget(event)
  const { txId } = event
  return (
    <div className="entry">
      <button className="entry-row event-row" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <span className="clip">{target}</span>
        <span>
          <Badge color="amber">{event.reason}</Badge>
        </span>
        <span className="clip">{event.webhook}</span>
        <span className="clip">{event.switch ?? `event ${event.event}`}</span>
        <span className="number">
          <Time at={event.unhandledTime} relative />
        </span>
      </button>
      {isOpen && (
        <Flex direction="column" gap="3" className="entry-detail">
          <PropertyList
            properties={{
              Cause: reasonDescriptions[event.reason],
              Transaction: txId && <TextLink to={getTransactionPath(txId)}>{abbreviateTxId(txId)}</TextLink>,
              Target: target !== txId && target,
              Webhook: event.webhook,
              eventId: event.eventId,
              Version: event.version,
              Received: <Time at={event.receivedTime} />,
            }}
          />
          <JsonView label={`Value for ${event.switch ?? event.event}`} value={event.value} />
        </Flex>
      )}
    </div>
  )
}

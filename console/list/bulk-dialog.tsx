import { Button, Dialog, Flex, Progress, Text } from '@radix-ui/themes'
import { useMutation, useQuery, useQueryClient } from '@tanstack/react-query'
import { type ReactNode, useEffect, useId, useState } from 'react'
import { type BulkAction, type BulkOutcome, describeOutcome, listTargets, runBulk } from '../../shared/operator/bulk.ts'
import type { Filter } from '../../shared/operator/pages.ts'
import { formatCount } from '../../shared/operator/format.ts'
import { abbreviateTxId, TextLink, getTransactionPath } from '../components/links.tsx'
import { Loading, ErrorCallout } from '../components/page.tsx'
import { useClient } from '../session.ts'
import { actionLabels } from '../transaction/action-labels.ts'

interface BulkProps {
  action: BulkAction
  filter: Filter
  /** If empty, the action applies to every transaction that matches `filter`. */
  selected: ReadonlySet<string>
  onFinished: () => void
}

const maxVisibleFailures = 20

export function BulkDialog(props: BulkProps): ReactNode {
  const { verb, consequence } = actionLabels[props.action]
  return (
    <Dialog.Root>
      <Dialog.Trigger>
        <Button>{props.selected.size > 0 ? `${verb} ${props.selected.size} selected` : `${verb} all`}</Button>
      </Dialog.Trigger>
      <Dialog.Content maxWidth="480px" onInteractOutside={(event) => event.preventDefault()}>
        <Dialog.Title>{verb}</Dialog.Title>
        <Dialog.Description size="2" color="gray" mb="4">
          {consequence}
        </Dialog.Description>
        <BulkRun {...props} />
      </Dialog.Content>
    </Dialog.Root>
  )
}

/** Lists the targets first, so that the action applies to exactly the transactions that the user confirmed. */
function BulkRun({ action, filter, selected, onFinished }: BulkProps): ReactNode {
  const client = useClient()
  const queryClient = useQueryClient()
  const [attemptedCount, setAttemptedCount] = useState(0)
  const [abortController] = useState(() => new AbortController())
  const { data: txIds, error } = useQuery({
    queryKey: ['targets', useId()],
    queryFn: async () => (selected.size > 0 ? [...selected] : listTargets(client, action, filter)),
    staleTime: 'static',
    gcTime: 0,
  })
  const run = useMutation({
    mutationFn: (targets: string[]) => runBulk(client, action, targets, setAttemptedCount, abortController.signal),
    onSuccess() {
      onFinished()
      void queryClient.invalidateQueries()
    },
  })
  useEffect(() => () => abortController.abort(), [abortController])

  if (!txIds) return error ? <ErrorCallout error={error} /> : <Loading />
  return (
    <Flex direction="column" gap="3">
      {!run.isIdle && <Progress value={attemptedCount} max={txIds.length} />}
      {run.isPending && <Text size="2">{`${attemptedCount} of ${txIds.length}`}</Text>}
      {run.data && <Outcome action={action} outcome={run.data} total={txIds.length} />}
      <Flex gap="3" justify="end">
        {run.isPending ? (
          <Button variant="soft" color="red" onClick={() => abortController.abort()}>
            Stop
          </Button>
        ) : (
          <Dialog.Close>
            <Button variant="soft" color="gray">
              {run.isIdle ? 'Back' : 'Close'}
            </Button>
          </Dialog.Close>
        )}
        {run.isIdle && (
          <Button disabled={txIds.length === 0} onClick={() => run.mutate(txIds)}>
            {actionLabels[action].verb} {formatCount(txIds.length, 'transaction')}
          </Button>
        )}
      </Flex>
    </Flex>
  )
}

function Outcome({ action, outcome, total }: { action: BulkAction; outcome: BulkOutcome; total: number }): ReactNode {
  return (
    <>
      <Text size="2" role="status">
        {describeOutcome(action, outcome, total)}
      </Text>
      {outcome.failures.slice(0, maxVisibleFailures).map(({ txId, message }) => (
        <Text key={txId} size="1" color="red" className="wrap">
          <TextLink to={getTransactionPath(txId)}>{abbreviateTxId(txId)}</TextLink> {message}
        </Text>
      ))}
    </>
  )
}

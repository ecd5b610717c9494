import { Button, Flex, TextArea, TextField } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { getWakeSwitches } from '../../shared/operator/format.ts'
import { isFinal, type State } from '../../shared/model/views.ts'
import { parseUntrustedJson } from '../../shared/model/json.ts'
import { FormDialog } from '../components/form-dialog.tsx'
import { Field } from '../components/page.tsx'
import { useClient } from '../session.ts'
import { useActionRunner } from './live-state.ts'
import { SkipDialog } from './skip-dialog.tsx'
import { actionLabels } from './action-labels.ts'

/** Shows the actions that the transaction's status allows. The most likely one is the solid button. */
export function Actions({ state }: { state: State }): ReactNode {
  const client = useClient()
  const runAction = useActionRunner()
  const { txId } = state
  const { status, metadata, cancelRequested } = state.transactionData
  const wakeSwitch = status === 'sleeping' ? getWakeSwitches(state)[0] : undefined

  function renderAction(action: Exclude<keyof typeof actionLabels, 'skip'>, isPrimary = false): ReactNode {
    const { verb, consequence } = actionLabels[action]
    const color = action === 'cancel' || action === 'abort' ? 'red' : undefined
    return (
      <FormDialog
        trigger={
          <Button variant={isPrimary ? 'solid' : 'surface'} color={isPrimary ? undefined : (color ?? 'gray')}>
            {verb}
          </Button>
        }
        title={`${verb} ${state.externalId ?? 'this transaction'}?`}
        consequence={consequence}
        confirmLabel={action === 'redeliver' ? verb : `${verb} transaction`}
        color={color}
        onSubmit={(form) =>
          runAction(action === 'abort' ? client.abort(txId, form.get('note') as string) : client[action](txId))
        }
      >
        {action === 'abort' && (
          <Field label="Note, which the owner will see">
            <TextField.Root name="note" required />
          </Field>
        )}
      </FormDialog>
    )
  }

  return (
    <Flex gap="2" wrap="wrap">
      {status === 'stuck' && renderAction('resume', true)}
      {status === 'stuck' && <SkipDialog state={state} />}
      {!isFinal(status) && <SetSwitch txId={txId} wakeSwitch={wakeSwitch} />}
      {status === 'sleeping' && renderAction('wake')}
      {isFinal(status) && metadata.webhook !== null && renderAction('redeliver', state.webhook.status === 'failed')}
      {!isFinal(status) && !cancelRequested && renderAction('cancel')}
      {(status === 'stuck' || status === 'sleeping') && renderAction('abort')}
    </Flex>
  )
}

function SetSwitch({ txId, wakeSwitch }: { txId: string; wakeSwitch: string | undefined }): ReactNode {
  const client = useClient()
  const runAction = useActionRunner()
  return (
    <FormDialog
      trigger={
        <Button variant={wakeSwitch ? 'solid' : 'surface'} color={wakeSwitch ? undefined : 'gray'}>
          Set switch
        </Button>
      }
      title="Set a switch"
      consequence="A change wakes the step that sleeps on this switch. Text goes in double quotes, and null deletes the switch."
      confirmLabel="Set switch"
      onSubmit={async (form) => {
        const value = parseUntrustedJson(form.get('value') as string, 'The value')
        const { changed } = await runAction(client.setSwitch(txId, (form.get('name') as string).trim(), value))
        if (!changed) throw new Error('The switch already has this value, so nothing changed and nothing woke.')
      }}
    >
      <Field label="Name">
        <TextField.Root name="name" required defaultValue={wakeSwitch} spellCheck={false} />
      </Field>
      <Field label="Value, as JSON">
        <TextArea
          name="value"
          className="mono"
          required
          autoFocus={wakeSwitch !== undefined}
          rows={4}
          resize="vertical"
          spellCheck={false}
          placeholder={'true, "004711" or { "paid": true }'}
        />
      </Field>
    </FormDialog>
  )
}

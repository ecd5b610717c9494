import { Button, TextArea, TextField } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { formatPosition } from '../../shared/operator/format.ts'
import { parseUntrustedJson } from '../../shared/model/json.ts'
import type { State } from '../../shared/model/views.ts'
import { FormDialog } from '../components/form-dialog.tsx'
import { Field } from '../components/page.tsx'
import { useClient } from '../session.ts'
import { actionLabels } from './action-labels.ts'
import { useActionRunner } from './live-state.ts'

export function SkipDialog({ state }: { state: State }): ReactNode {
  const client = useClient()
  const runAction = useActionRunner()
  const { verb, consequence } = actionLabels.skip
  const phase = state.flow.at(-1)?.phase
  const hasOutput = phase !== 'rollback' && phase !== 'abandon'

  async function submitSkip(form: FormData): Promise<void> {
    const outputText = hasOutput ? (form.get('output') as string).trim() : ''
    const output = outputText === '' ? undefined : parseUntrustedJson(outputText, 'The output')
    await runAction(client.skip(state.txId, { note: form.get('note') as string, output }))
  }

  return (
    // The key closes the dialog if the transaction becomes stuck in a different step while it is open.
    <FormDialog
      key={state.flow.at(-1)?.i}
      trigger={
        <Button variant="surface" color="gray">
          {verb}
        </Button>
      }
      title={`${verb} ${formatPosition(state)}?`}
      consequence={consequence}
      confirmLabel={`${verb} step`}
      onSubmit={submitSkip}
    >
      <Field label="Note, which the owner may see">
        <TextField.Root name="note" required placeholder="How the step was completed" />
      </Field>
      {hasOutput && (
        <Field label="Output, as JSON (optional)">
          <TextArea
            name="output"
            className="mono"
            rows={4}
            resize="vertical"
            spellCheck={false}
            placeholder="If empty, the step's input is passed on"
          />
        </Field>
      )}
    </FormDialog>
  )
}

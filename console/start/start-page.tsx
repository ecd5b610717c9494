import { Box, Button, Flex, Grid, TextArea, TextField } from '@radix-ui/themes'
import { useMutation } from '@tanstack/react-query'
import { type ReactNode, useState } from 'react'
import { useLocation } from 'wouter'
import { parseUntrustedJson } from '../../shared/model/json.ts'
import { Select } from '../components/select.tsx'
import { getTransactionPath } from '../components/links.tsx'
import { EmptyState, Field, Loading, Page, Panel, ErrorCallout } from '../components/page.tsx'
import { useClient, useStats } from '../session.ts'

export function StartPage(): ReactNode {
  const { data: stats, error } = useStats()
  return (
    <Page title="Start a transaction">
      <ErrorCallout error={error} />
      {!stats && !error && <Loading />}
      {stats?.operatorStart === false && (
        <EmptyState>On a deployed stack, only a client key starts transactions.</EmptyState>
      )}
      {stats?.operatorStart && (
        <StartForm types={stats.pipelines.filter(({ startable }) => startable).map(({ name }) => name)} />
      )}
    </Page>
  )
}

function StartForm({ types }: { types: string[] }): ReactNode {
  const client = useClient()
  const [, navigate] = useLocation()
  const [transactionType, setTransactionType] = useState(types[0] ?? '')
  const start = useMutation({
    async mutationFn(form: FormData) {
      const readField = (name: string): string | undefined => (form.get(name) as string).trim() || undefined
      return client.start({
        owner: readField('owner'),
        transactionType,
        data: parseUntrustedJson(readField('data') ?? '{}', 'The data'),
        metadata: { externalId: readField('externalId'), webhook: readField('webhook') },
      })
    },
    onSuccess: (summary) => navigate(getTransactionPath(summary.metadata.txId)),
  })

  return (
    <Box maxWidth="720px">
      <Panel title="New transaction">
        <form
          onSubmit={(event) => {
            event.preventDefault()
            start.mutate(new FormData(event.currentTarget))
          }}
        >
          <Flex direction="column" gap="4">
            <Grid columns={{ initial: '1', sm: '2' }} gap="4">
              <Field label="Type">
                <Select label="Type" value={transactionType} options={types} onChange={setTransactionType} />
              </Field>
              <Field label="Owner">
                <TextField.Root name="owner" required defaultValue="acme" />
              </Field>
              <Field label="externalId (optional)">
                <TextField.Root name="externalId" placeholder="INV-4711" />
              </Field>
              <Field label="Result webhook (optional)">
                <TextField.Root name="webhook" type="url" placeholder="http://127.0.0.1:4000/results" />
              </Field>
            </Grid>
            <Field label="Data, as JSON">
              <TextArea name="data" className="mono" rows={10} resize="vertical" spellCheck={false} defaultValue="{}" />
            </Field>
            <ErrorCallout error={start.error} />
            <Flex justify="end">
              <Button loading={start.isPending}>Start transaction</Button>
            </Flex>
          </Flex>
        </form>
      </Panel>
    </Box>
  )
}

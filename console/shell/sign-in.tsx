import { Button, Card, Code, Flex, Text, TextField } from '@radix-ui/themes'
import { type ReactNode, useActionState } from 'react'
import { ApiError } from '../../shared/client/index.ts'
import { Field, ErrorCallout } from '../components/page.tsx'
import { createConsoleClient } from '../session.ts'
import { Brand } from './brand.tsx'

const errorMessages: Record<number, string> = {
  401: 'This key is invalid or has been revoked.',
  403: 'This is a client key. The console requires an operator key.',
}

export function SignIn({ onSignIn }: { onSignIn: (key: string) => void }): ReactNode {
  const [error, submit, isPending] = useActionState(async (_: Error | null, form: FormData) => {
    const key = (form.get('key') as string).trim()
    try {
      await createConsoleClient(key).stats()
      onSignIn(key)
      return null
    } catch (cause) {
      const message = cause instanceof ApiError ? errorMessages[cause.status] : undefined
      return message ? new Error(message) : (cause as Error)
    }
  }, null)

  return (
    <main className="sign-in">
      <Card size="4">
        <form action={submit}>
          <Flex direction="column" gap="4">
            <Brand />
            <Field label="Operator key">
              <TextField.Root name="key" type="password" size="3" required autoFocus autoComplete="current-password" />
            </Field>
            <ErrorCallout error={error} />
            <Button size="3" loading={isPending}>
              Sign in
            </Button>
            <Text size="1" color="gray">
              <Code>txyard dev</Code> prints one, and <Code>txyard keys create --operator</Code> creates another. It is
              kept until this tab closes.
            </Text>
          </Flex>
        </form>
      </Card>
    </main>
  )
}

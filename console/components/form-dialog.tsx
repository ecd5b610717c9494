import { Button, type ButtonProps, Dialog, Flex } from '@radix-ui/themes'
import { useMutation } from '@tanstack/react-query'
import { type ReactNode, useState } from 'react'
import { ErrorCallout } from './page.tsx'

interface FormDialogProps {
  trigger: ReactNode
  title: string
  /** The effect of the action, shown before the user confirms it. */
  consequence: string
  confirmLabel: string
  color?: ButtonProps['color']
  onSubmit: (form: FormData) => Promise<unknown>
  children?: ReactNode
}

/** A confirmation dialog. After an error it stays open and retains the form's values. */
export function FormDialog(props: FormDialogProps): ReactNode {
  const [open, setOpen] = useState(false)
  const submit = useMutation({ mutationFn: props.onSubmit, onSuccess: () => setOpen(false) })
  return (
    <Dialog.Root
      open={open}
      onOpenChange={(next) => {
        submit.reset()
        setOpen(next)
      }}
    >
      <Dialog.Trigger>{props.trigger}</Dialog.Trigger>
      <Dialog.Content maxWidth="480px">
        <Dialog.Title className="wrap">{props.title}</Dialog.Title>
        <Dialog.Description size="2" color="gray">
          {props.consequence}
        </Dialog.Description>
        <form
          onSubmit={(event) => {
            event.preventDefault()
            submit.mutate(new FormData(event.currentTarget))
          }}
        >
          <Flex direction="column" gap="3" mt="4">
            {props.children}
            <ErrorCallout error={submit.error} />
            <Flex gap="3" justify="end" mt="2">
              <Dialog.Close>
                <Button type="button" variant="soft" color="gray">
                  Back
                </Button>
              </Dialog.Close>
              <Button color={props.color} loading={submit.isPending}>
                {props.confirmLabel}
              </Button>
            </Flex>
          </Flex>
        </form>
      </Dialog.Content>
    </Dialog.Root>
  )
}

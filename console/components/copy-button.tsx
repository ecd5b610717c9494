import { CheckIcon, CopyIcon } from '@radix-ui/react-icons'
import { IconButton } from '@radix-ui/themes'
import { type ReactNode, useState } from 'react'

/** `getText` is called on click, so a large value is serialized only when it is copied. */
export function CopyButton({ label, getText }: { label: string; getText: () => string }): ReactNode {
  const [copied, setCopied] = useState(false)
  return (
    <IconButton
      size="1"
      variant="ghost"
      color="gray"
      aria-label={`Copy ${label}`}
      title={`Copy ${label}`}
      onClick={() => void navigator.clipboard.writeText(getText()).then(() => setCopied(true))}
      onMouseLeave={() => setCopied(false)}
      onBlur={() => setCopied(false)}
    >
      {copied ? <CheckIcon /> : <CopyIcon />}
    </IconButton>
  )
}

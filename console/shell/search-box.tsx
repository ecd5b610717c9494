import { MagnifyingGlassIcon } from '@radix-ui/react-icons'
import { Kbd, TextField } from '@radix-ui/themes'
import { type ReactNode, useEffect, useRef } from 'react'
import { useLocation } from 'wouter'

export function SearchBox(): ReactNode {
  const [, navigate] = useLocation()
  const input = useRef<HTMLInputElement>(null)

  useEffect(() => {
    function focusOnSlash(event: KeyboardEvent): void {
      if (event.key !== '/' || (event.target as Element).closest('input, textarea, select, [role=dialog]')) return
      event.preventDefault()
      input.current?.focus()
    }
    addEventListener('keydown', focusOnSlash)
    return () => removeEventListener('keydown', focusOnSlash)
  }, [])

  function submitSearch(form: FormData): void {
    navigate(`/search?${new URLSearchParams({ q: form.get('q') as string })}`)
    input.current?.blur()
  }

  return (
    <form role="search" className="search" action={submitSearch}>
      <TextField.Root
        ref={input}
        name="q"
        type="search"
        required
        autoComplete="off"
        spellCheck={false}
        aria-label="Find a transaction"
        placeholder="Find by txId, externalId or reference"
      >
        <TextField.Slot>
          <MagnifyingGlassIcon />
        </TextField.Slot>
        <TextField.Slot className="wide-only">
          <Kbd size="1">/</Kbd>
        </TextField.Slot>
      </TextField.Root>
    </form>
  )
}

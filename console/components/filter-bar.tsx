import { Button, TextField } from '@radix-ui/themes'
import type { ReactNode } from 'react'
import { useSearchParams } from 'wouter'
import { Field } from './page.tsx'
import { Select } from './select.tsx'

interface FilterProps {
  /** The query parameter that stores the value. */
  name: string
  label: string
}

/** Reads the query parameters in `names`. Filters are in the URL so that a view can be shared; the server validates them. */
export function useUrlFilter(names: readonly string[]): Record<string, string> {
  const [params] = useSearchParams()
  return Object.fromEntries([...params].filter(([name, value]) => names.includes(name) && value !== ''))
}

function useQueryParameter(name: string): [value: string, setValue: (value: string) => void] {
  const [params, setParams] = useSearchParams()
  function setValue(value: string): void {
    const nextParams = new URLSearchParams(params)
    if (value === '') nextParams.delete(name)
    else nextParams.set(name, value)
    setParams(nextParams, { replace: true })
  }
  return [params.get(name) ?? '', setValue]
}

/** Formats `time` for a datetime-local input: in the browser's time zone, without an offset. */
function toLocalInput(time: string): string {
  const date = new Date(time)
  if (Number.isNaN(date.getTime())) return ''
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16)
}

export function FilterBar({ children }: { children: ReactNode }): ReactNode {
  const [params, setParams] = useSearchParams()
  return (
    <div className="filters">
      {children}
      {params.size > 0 && (
        <Button variant="soft" color="gray" onClick={() => setParams({}, { replace: true })}>
          Clear
        </Button>
      )}
    </div>
  )
}

export function FilterSelect({ name, label, options }: FilterProps & { options: readonly string[] }): ReactNode {
  const [value, setValue] = useQueryParameter(name)
  return (
    <Field label={label}>
      <Select label={label} emptyLabel="Any" value={value} options={options} onChange={setValue} />
    </Field>
  )
}

export function FilterInput({
  name,
  label,
  type = 'text',
}: FilterProps & { type?: 'text' | 'datetime-local' }): ReactNode {
  const [storedValue, setValue] = useQueryParameter(name)
  const displayValue = type === 'text' ? storedValue : toLocalInput(storedValue)
  function applyValue({ value }: HTMLInputElement): void {
    if (value !== displayValue) setValue(type === 'text' ? value.trim() : value && new Date(value).toISOString())
  }
  return (
    <Field label={label}>
      <TextField.Root
        key={displayValue}
        type={type}
        placeholder="Any"
        defaultValue={displayValue}
        onBlur={(event) => applyValue(event.currentTarget)}
        onKeyDown={(event) => event.key === 'Enter' && applyValue(event.currentTarget)}
      />
    </Field>
  )
}

import type { ReactNode } from 'react'

interface SelectProps {
  value: string
  options: readonly string[]
  /** The label of a first option whose value is empty. */
  emptyLabel?: string
  label: string
  onChange: (value: string) => void
}

/** A native select, because Radix's Select inserts a style element that the content security policy blocks. */
export function Select({ value, options, emptyLabel, label, onChange }: SelectProps): ReactNode {
  return (
    <select className="select" aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {emptyLabel !== undefined && <option value="">{emptyLabel}</option>}
      {[...new Set([...options, value])].filter(Boolean).map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  )
}

import { type ReactNode, useState } from 'react'
import { formatCount } from '../../shared/operator/format.ts'
import { toJson } from '../../shared/model/json.ts'
import { CopyButton } from './copy-button.tsx'

const memberPageSize = 100
const initialCharacterCount = 400

/** Renders `value` as a tree. Collapsed nodes are not in the DOM, so a 1 MiB value renders as fast as a small one. */
export function JsonView({
  label,
  value,
  children,
}: {
  label: string
  value: unknown
  children?: ReactNode
}): ReactNode {
  return (
    <div className="json" role="group" aria-label={label}>
      <div className="json-head">
        <span className="clip">{label}</span>
        {children}
        <CopyButton label={label} getText={() => toJson(value)} />
      </div>
      <div className="json-body">
        <JsonValue value={value ?? null} lineBudget={memberPageSize} />
      </div>
    </div>
  )
}

/** A container starts expanded if its members fit in `lineBudget`, which is then divided among them. */
function JsonValue({ value, lineBudget }: { value: unknown; lineBudget: number }): ReactNode {
  if (typeof value === 'string') return <JsonString text={value} />
  if (typeof value === 'object' && value !== null) return <JsonContainer value={value} lineBudget={lineBudget} />
  return <span className="json-literal">{String(value)}</span>
}

function JsonString({ text }: { text: string }): ReactNode {
  const [visibleCount, setVisibleCount] = useState(initialCharacterCount)
  return (
    <>
      <bdi className="json-string">{JSON.stringify(text.slice(0, visibleCount))}</bdi>
      {text.length > visibleCount && (
        <button className="json-more" onClick={() => setVisibleCount(visibleCount * 10)}>
          {formatCount(text.length - visibleCount, 'more character')}
        </button>
      )}
    </>
  )
}

function JsonContainer({ value, lineBudget }: { value: object; lineBudget: number }): ReactNode {
  const members = Object.entries(value)
  const isArray = Array.isArray(value)
  const [open, setOpen] = useState(members.length <= lineBudget || lineBudget === memberPageSize)
  const [visibleCount, setVisibleCount] = useState(memberPageSize)
  const [opening, closing] = isArray ? '[]' : '{}'
  if (members.length === 0) return `${opening}${closing}`
  return (
    <>
      <button className="json-fold" aria-expanded={open} onClick={() => setOpen(!open)}>
        {opening}
        {!open && <span className="json-more">{formatCount(members.length, isArray ? 'item' : 'field')}</span>}
      </button>
      {open && (
        <div className="json-members">
          {members.slice(0, visibleCount).map(([key, member]) => (
            <div key={key}>
              {!isArray && (
                <>
                  <bdi className="json-key">{JSON.stringify(key)}</bdi>:{' '}
                </>
              )}
              <JsonValue value={member} lineBudget={Math.min(lineBudget - 1, lineBudget / members.length)} />
            </div>
          ))}
          {members.length > visibleCount && (
            <button className="json-more" onClick={() => setVisibleCount(visibleCount + 5 * memberPageSize)}>
              {(members.length - visibleCount).toLocaleString('en-US')} more
            </button>
          )}
        </div>
      )}
      {closing}
    </>
  )
}

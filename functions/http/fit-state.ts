import type { StatePage } from '../../shared/client/responses.ts'
import type { State } from '../../shared/model/views.ts'
import { toJson } from '../../shared/model/json.ts'

function getJsonBytes(value: unknown): number {
  return Buffer.byteLength(toJson(value))
}

type Omission = [path: string, bytes: number, omit: () => void]

/** Lists the values that may be omitted, starting with those that another route also returns. */
function listOmissions(page: StatePage): Omission[] {
  const data = page.transactionData
  const switches = Object.entries(page.switches).map(([name, switchState]): Omission => {
    return [`switches.${name}.value`, getJsonBytes(switchState.value), () => (switchState.value = null)]
  })
  const candidates: Omission[] = [
    ...switches.toSorted((a, b) => b[1] - a[1]),
    ['transactionData.transactionOutput', getJsonBytes(data.transactionOutput), () => (data.transactionOutput = null)],
    ['current.stepState', getJsonBytes(page.current.stepState), () => (page.current.stepState = null)],
    ['progressReport', getJsonBytes(page.progressReport), () => (page.progressReport = null)],
    ['transactionData.transactionInput', getJsonBytes(data.transactionInput), () => (data.transactionInput = null)],
    ['references', getJsonBytes(page.references), () => (page.references = [])],
    ['steps', getJsonBytes(page.steps), () => (page.steps = {})],
  ]
  return candidates.filter(([, bytes]) => bytes > 1024)
}

/**
 * Reduces `state`, in place, to `maxBytes` of JSON. Flow entries are removed first, keeping one so that pagination
 * always advances. Large values are then omitted and their paths listed in `omitted`.
 */
export function fitState(state: State, maxBytes: number): StatePage {
  const page: StatePage = state
  const flowNextBytes = 16
  let excessBytes = getJsonBytes(page) + flowNextBytes - maxBytes
  for (let last = page.flow.at(-1); last && excessBytes > 0 && page.flow.length > 1; last = page.flow.at(-1)) {
    page.flow.pop()
    page.flowNext = last.i
    excessBytes -= getJsonBytes(last) + getJsonBytes(page.steps[last.stepId])
    delete page.steps[last.stepId]
  }
  if (excessBytes <= 0) return page

  page.omitted = []
  for (const [path, bytes, omit] of listOmissions(page)) {
    omit()
    page.omitted.push(path)
    excessBytes -= bytes - path.length - 32
    if (excessBytes <= 0) break
  }
  return page
}

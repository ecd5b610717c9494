/** A measured value compared with its goal. */
export interface Target {
  metric: string
  value: number
  goal: string
  /** False if `value` is not finite, as when a run finished no transaction in its measured time. */
  met: boolean
}

export function checkMinimum(metric: string, value: number, minimum: number): Target {
  return { metric, value, goal: `at least ${minimum}`, met: Number.isFinite(value) && value >= minimum }
}

export function checkMaximum(metric: string, value: number, maximum: number): Target {
  return { metric, value, goal: `at most ${maximum}`, met: Number.isFinite(value) && value <= maximum }
}

export interface Spread {
  median: number
  min: number
  max: number
}

/** `fraction` is between 0 and 1. Returns NaN if `values` is empty. */
export function computePercentile(values: number[], fraction: number): number {
  return Float64Array.from(values).toSorted()[Math.max(0, Math.ceil(values.length * fraction) - 1)] ?? NaN
}

/** `values` must not be empty. */
export function computeSpread(values: number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b)
  const middle = (sorted.length - 1) / 2
  const median = (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2
  return { median, min: sorted[0]!, max: sorted.at(-1)! }
}

export function sumValues(values: number[]): number {
  return values.reduce((total, value) => total + value, 0)
}

export function mapValues<Key extends string, Value, Result>(
  object: Record<Key, Value>,
  transform: (value: Value, key: Key) => Result,
): Record<Key, Result> {
  const entries = Object.entries<Value>(object).map(([key, value]) => [key, transform(value, key as Key)])
  return Object.fromEntries(entries) as Record<Key, Result>
}

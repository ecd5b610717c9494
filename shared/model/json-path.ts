/** Property names and array indexes, from the root of a value. */
export type JsonPath = readonly (string | number)[]

const maxKeyCharacters = 60
const maxPathCharacters = 300

/** Formats `path` as in JavaScript, such as `splits[2].amount` or `headers["content-type"]`, truncating long ones. */
export function formatPath(path: JsonPath): string {
  const text = path.map(formatSegment).join('').replace(/^\./, '')
  return text.length > maxPathCharacters ? `...${text.slice(-maxPathCharacters).toWellFormed()}` : text
}

function formatSegment(key: string | number): string {
  if (typeof key === 'number') return `[${key}]`
  if (key.length > maxKeyCharacters) return `[${JSON.stringify(`${key.slice(0, maxKeyCharacters)}...`)}]`
  return /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`
}

/** The start of an error message: "`label` is `description`", or "`label` has `description` at `path`". */
export function describeValueAt(label: string, description: string, path: JsonPath): string {
  return path.length === 0 ? `${label} is ${description}` : `${label} has ${description} at ${formatPath(path)}`
}

/** The value at a dotted `path`, or undefined. Only own fields count. */
export function readPath(root: unknown, path: string): unknown {
  let value = root
  for (const key of path.split('.')) {
    const object = Object(value) as Record<string, unknown>
    value = typeof value === 'object' && Object.hasOwn(object, key) ? object[key] : undefined
  }
  return value
}

const quoteCode = 0x22
const backslashCode = 0x5c
const numberPattern = /[-+.\deE]+/y

/** The index of the quote that closes the string opened at `start`, or `text.length` if there is none. */
function findStringEnd(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let backslashCount = 0
    while (text.charCodeAt(end - 1 - backslashCount) === backslashCode) backslashCount++
    if (backslashCount % 2 === 0) return end
  }
  return text.length
}

/** Whether `text` nests deeper than `maxDepth`. It accepts invalid JSON and does not recurse, so it can precede parsing. */
export function isDeeperThan(text: string, maxDepth: number): boolean {
  if (text.length <= 2 * maxDepth) return false
  let depth = 0
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index)
    if (code === quoteCode) index = findStringEnd(text, index)
    else if (code === 0x5b || code === 0x7b) {
      if (++depth > maxDepth) return true
    } else if (code === 0x5d || code === 0x7d) depth--
  }
  return false
}

/** Whether any number literal in the JSON `text` satisfies `predicate`. Digits inside strings are skipped. */
export function hasNumberLiteral(text: string, predicate: (literal: string) => boolean): boolean {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index)
    if (code === quoteCode) index = findStringEnd(text, index)
    else if (code === 0x2d || (code >= 0x30 && code <= 0x39)) {
      numberPattern.lastIndex = index
      const literal = numberPattern.exec(text)![0]
      if (predicate(literal)) return true
      index += literal.length - 1
    }
  }
  return false
}

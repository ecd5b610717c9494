/**
 * The value of a Content-Encoding header in lower case, or undefined if it declares no coding. Some HTTP clients put
 * the charset in this header.
 */
export function getContentCoding(header = ''): string | undefined {
  const coding = header.trim().toLowerCase()
  return ['', 'identity', 'utf-8', 'utf8'].includes(coding) ? undefined : coding
}

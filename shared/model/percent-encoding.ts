/** The bytes of a form or query `component`, given as Latin-1. A `%` that starts no escape stands for itself. */
export function decodePercentEscapes(component: string): Buffer {
  const unescaped = component
    .replaceAll('+', ' ')
    .replace(/%([\da-f]{2})/gi, (_escape, hex: string) => String.fromCharCode(parseInt(hex, 16)))
  return Buffer.from(unescaped, 'latin1')
}

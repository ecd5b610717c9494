import { hash } from 'node:crypto'

export type Random = ReturnType<typeof createRandom>

/** Returns a generator whose sequence depends only on `seed` and `name`. */
export function createRandom(seed: number, name: string | number) {
  let bytes = hash('sha256', `${seed} ${name}`, 'buffer')
  let offset = 0
  function drawFraction() {
    if (offset === bytes.length) [bytes, offset] = [hash('sha256', bytes, 'buffer'), 0]
    return bytes.readUInt32BE((offset += 4) - 4) / 2 ** 32
  }
  return {
    drawBoolean: (probability: number) => drawFraction() < probability,
    drawInteger: (min: number, max: number) => Math.floor(min + drawFraction() * (max - min)),
    drawItem: <Item>(items: readonly Item[]): Item | undefined => items[Math.floor(drawFraction() * items.length)],
  }
}

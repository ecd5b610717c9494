import { createRequire } from 'node:module'
import { dirname, extname } from 'node:path'

const require = createRequire(import.meta.url)

export const packageRoot = dirname(require.resolve('txyard/package.json'))
export const manifest = require('txyard/package.json') as { version: string; description: string }

/** Returns the URL of txyard's module `name`, such as `shared/index`, in dist/ or in the source tree. */
export function getModuleUrl(name: string): URL {
  return new URL(`../${name}${extname(import.meta.url)}`, import.meta.url)
}

import { existsSync, readFileSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { packageRoot } from '../package.ts'

type SectionName = 'engines' | 'scripts' | 'dependencies' | 'devDependencies' | 'allowScripts'
type Manifest = Partial<Record<SectionName, Record<string, string | boolean>>> & Record<string, unknown>

export interface CompletedManifest {
  text: string
  /** A description of each added entry. */
  additions: string[]
  isEsModule: boolean
}

const devDependencyNames = ['@types/node', 'aws-cdk', 'aws-cdk-lib', 'constructs', 'typescript', 'vitest']
const scripts = { dev: 'txyard dev', test: 'vitest run', deploy: 'cdk deploy' }
/** These packages ship prebuilt binaries. npm warns about their install scripts unless `allowScripts` lists them. */
const deniedInstallScripts = ['esbuild', 'fsevents']

function parseManifest(text: string, path: string): Manifest {
  try {
    const manifest: unknown = JSON.parse(text.replace(/^\uFEFF/, ''))
    if (typeof manifest === 'object' && manifest !== null && !Array.isArray(manifest)) return manifest as Manifest
    throw new Error('its value is not an object')
  } catch (cause) {
    throw new Error(`${path} cannot be read, so nothing was added: ${(cause as Error).message}`, { cause })
  }
}

function readManifest(directory: string): Manifest {
  const path = join(directory, 'package.json')
  return existsSync(path) ? parseManifest(readFileSync(path, 'utf8'), path) : {}
}

/** Returns the specifier that installed this copy of txyard, such as a tarball path or a git URL. */
function getTxyardSpecifier(): string {
  const installDirectory = resolve(packageRoot, '../..')
  const { dependencies, devDependencies } = readManifest(installDirectory)
  const specifier = basename(dirname(packageRoot)) === 'node_modules' && { ...dependencies, ...devDependencies }.txyard
  if (typeof specifier !== 'string') return `file:${packageRoot}`
  return specifier.startsWith('file:')
    ? `file:${resolve(installDirectory, specifier.slice('file:'.length))}`
    : specifier
}

/** Returns the package.json at `path` with the entries that a txyard project needs. Existing values are kept. */
export function completeManifest(path: string): CompletedManifest {
  const originalText = existsSync(path) ? readFileSync(path, 'utf8') : '{\n  "private": true,\n  "type": "module"\n}\n'
  const manifest = parseManifest(originalText, path)
  const txyardManifest = readManifest(packageRoot)
  const additions: string[] = []
  function addEntry(section: SectionName, name: string, value: string | boolean): void {
    manifest[section] = { ...manifest[section], [name]: value }
    additions.push(section === 'dependencies' || section === 'devDependencies' ? name : `${section}.${name}`)
  }

  // `npm install` in an empty directory writes only the dependency, and `npm deny-scripts` adds only `allowScripts`.
  // Any other field indicates an existing project, whose module type must not change.
  const fieldNames = Object.keys(manifest).filter((name) => name !== 'allowScripts')
  if (fieldNames.join() === 'dependencies' && Object.keys(manifest.dependencies!).join() === 'txyard') {
    manifest.type = 'module'
    additions.push('"type": "module"')
  }

  if (!manifest.engines?.node) addEntry('engines', 'node', txyardManifest.engines!.node!)
  for (const [name, command] of Object.entries(scripts)) {
    if (!manifest.scripts?.[name]) addEntry('scripts', name, command)
  }
  const packages = { ...manifest.dependencies, ...manifest.devDependencies }
  if (!('txyard' in packages)) addEntry('dependencies', 'txyard', getTxyardSpecifier())
  for (const name of devDependencyNames) {
    if (!(name in packages)) addEntry('devDependencies', name, txyardManifest.devDependencies![name]!)
  }
  for (const name of deniedInstallScripts) {
    const isListed = Object.keys(manifest.allowScripts ?? {}).some((key) => key === name || key.startsWith(`${name}@`))
    if (!isListed) addEntry('allowScripts', name, false)
  }

  const text = `${JSON.stringify(manifest, null, /^[ \t]+/m.exec(originalText)?.[0] ?? 2)}\n`
  return {
    text: originalText.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text,
    additions,
    isEsModule: manifest.type === 'module',
  }
}

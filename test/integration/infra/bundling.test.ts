import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, test, vi } from 'vitest'
import { createBundle, bundleHandler } from '../../../infra/bundling/bundles.ts'
import { compileApp } from '../../../infra/bundling/compile-app.ts'
import { describeApp } from '../../../infra/bundling/describe-app.ts'
import { luaSources } from '../../../shared/redis/lua.generated.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'

const tempDirectory = createTempDirectory('bundling')
afterAll(() => removeDirectory(tempDirectory))

const app = join(import.meta.dirname, 'app.ts')

function writeTempFile(name: string, text: string) {
  writeFileSync(join(tempDirectory, name), text)
  return join(tempDirectory, name)
}

function describeSource(source: string, environment = {}) {
  return describeApp(compileApp(writeTempFile('app.ts', source), join(tempDirectory, 'compiled'), {}), environment)
}

test('reads the node groups and webhooks of an app that writes to stdout and leaves a timer running', () => {
  const source = `export { default } from ${JSON.stringify(app)}; console.log('{'); setInterval(() => {}, 1000)`
  expect(describeSource(source)).toEqual({ nodeGroups: ['master', 'payouts'], webhooks: ['psp'] })
})

test("loads the app with the construct's variables, not those of the deploying process", () => {
  vi.stubEnv('PSP_KEY', 'from the parent process')
  const source = `export { default } from ${JSON.stringify(app)}; if (!process.env.PSP_KEY) throw new Error('No key')`
  expect(() => describeSource(source)).toThrow(/did not load: Error: No key\n.*read that inside a step/)
  expect(describeSource(source, { PSP_KEY: 'plain' }).webhooks).toEqual(['psp'])
})

test.for<[string, RegExp]>([
  ['export default {}', /not the result of defineApp/],
  ['process.exit(3)', /exited with status 3/],
  ['import "./nowhere.ts"', /Could not resolve "\.\/nowhere\.ts"/],
])('reports the load error of the app `%s`', ([source, message]) => {
  expect(() => describeSource(source)).toThrow(message)
})

test('a CommonJS app runs from its bundle, with the files that it reads and the txyard of its function', () => {
  writeTempFile('terms.txt', 'terms')
  const source = `
    const { readFileSync } = require('node:fs')
    const read = (file) => readFileSync(require('node:path').join(__dirname, file), 'utf8')
    module.exports = { txyard: require('txyard'), texts: [read('certs/bank.pem'), read(require('./terms.txt')), REGION] }`
  const compiled = compileApp(writeTempFile('app.cjs', source), join(tempDirectory, 'compiled'), {
    copy: { 'certs/bank.pem': writeTempFile('bank.pem', 'certificate') },
    loader: { '.txt': 'file' },
    define: { REGION: '"eu"' },
  })
  const entry = `
    import { TxyardError } from './shared/model/errors.js'
    const { txyard, texts } = (await import(${JSON.stringify(compiled.entry)})).default
    console.log(JSON.stringify([...texts, txyard.TxyardError === TxyardError]))`
  createBundle(join(tempDirectory, 'function'), entry, compiled)
  const output = execFileSync(process.execPath, [join(tempDirectory, 'function/index.mjs')], { encoding: 'utf8' })
  expect(JSON.parse(output)).toEqual(['certificate', 'terms', 'eu', true])
})

/** Counts the bytes of a bundle that a cold start parses. */
function countColdStartBytes(directory: string, file = 'index.mjs', seen = new Set<string>()): number {
  if (seen.has(file)) return 0
  seen.add(file)
  const text = readFileSync(join(directory, file), 'utf8')
  const imported = [...text.matchAll(/(?:from|import)\s*"\.\/([^"]+)"/g)].map(([, name]) => name!)
  return imported.reduce((sum, name) => sum + countColdStartBytes(directory, name, seen), text.length)
}

test.for(['start', 'set-switch'] as const)(
  '%s parses little more than its libraries at cold start, whatever the app imports',
  (name) => {
    const libraries = `export { default } from '@middy/core'; export { Redis, Cluster } from 'ioredis'
    import * as z from 'zod/mini'; export const schema = z.object({ id: z.string() })`
    createBundle(join(tempDirectory, 'libraries'), libraries)
    bundleHandler(join(tempDirectory, name), name, compileApp(app, join(tempDirectory, 'compiled'), {}))
    // The Lua sources are string literals, which are scanned but not compiled.
    const luaBytes = JSON.stringify(luaSources).length
    expect(countColdStartBytes(join(tempDirectory, name)) - luaBytes).toBeLessThan(
      1.5 * countColdStartBytes(join(tempDirectory, 'libraries')),
    )

    const load = `await import('./index.mjs'); console.log(process.moduleLoadList.join())`
    const builtIns = execFileSync(process.execPath, ['--input-type=module', '-e', load], {
      cwd: join(tempDirectory, name),
    })
    expect(builtIns.toString()).not.toContain('undici')
  },
)

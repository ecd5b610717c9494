import { execFile } from 'node:child_process'
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { initializeProject } from '../../../cli/init/index.ts'
import { packageRoot } from '../../../cli/package.ts'
import { createTempDirectory, removeDirectory } from '../../support/launch.ts'

function createProject(manifest?: object) {
  const directory = createTempDirectory('scaffold')
  onTestFinished(() => removeDirectory(directory))
  if (manifest) writeFileSync(join(directory, 'package.json'), JSON.stringify(manifest))
  initializeProject(directory)
  return { directory, readJson: (name: string) => JSON.parse(readFileSync(join(directory, name), 'utf8')) }
}

/** Links the built txyard and this repository's packages into `directory`, instead of running `npm install`. */
function linkPackages(directory: string) {
  mkdirSync(join(directory, 'node_modules'))
  symlinkSync(packageRoot, join(directory, 'node_modules/txyard'))
  for (const name of ['@types', 'aws-cdk-lib', 'constructs', 'typescript', 'vitest']) {
    symlinkSync(join(packageRoot, 'node_modules', name), join(directory, 'node_modules', name))
  }
}

test.for([
  { name: 'an empty directory', manifest: undefined, stackFile: 'stack.ts' },
  { name: 'a CommonJS package', manifest: { name: 'shop', type: 'commonjs' }, stackFile: 'stack.mts' },
])(
  'in $name, the scaffold compiles and Node runs $stackFile without a warning',
  { timeout: 300_000 },
  async ({ manifest, stackFile }) => {
    const { directory, readJson } = createProject(manifest)
    linkPackages(directory)
    const options = { cwd: directory, env: { ...process.env, CDK_OUTDIR: 'cdk.out' } }
    const runNode = (file: string) => promisify(execFile)(process.execPath, [file], options)

    expect(await runNode('node_modules/typescript/bin/tsc')).toEqual({ stdout: '', stderr: '' })
    expect(readJson('cdk.json').app).toBe(`node ${stackFile}`)
    expect((await runNode(stackFile)).stderr).toBe('')
    expect(readdirSync(join(directory, 'cdk.out'))).toContain('Transactions.template.json')
  },
)

test('package.json requires Node 26 and lists the install scripts that npm would warn about', () => {
  expect(createProject().readJson('package.json')).toMatchObject({
    engines: { node: '>=26.15' },
    allowScripts: { esbuild: false, fsevents: false },
  })
})

test('existing engines and allowScripts entries are kept', () => {
  const { readJson } = createProject({ engines: { node: '26.x' }, allowScripts: { 'esbuild@0.28.2': true } })
  const { engines, allowScripts } = readJson('package.json')
  expect(engines).toEqual({ node: '26.x' })
  expect(allowScripts).toEqual({ 'esbuild@0.28.2': true, fsevents: false })
})

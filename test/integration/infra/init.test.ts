import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { initializeProject } from '../../../cli/init/index.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'

function createProject(files: Record<string, string>) {
  const directory = createTempDirectory('init')
  onTestFinished(() => removeDirectory(directory))
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text)
  const readFiles = () =>
    Object.fromEntries(readdirSync(directory).map((n) => [n, readFileSync(join(directory, n), 'utf8')]))
  return { directory, readFiles }
}

test('creates a project in an empty directory, and changes nothing the second time', () => {
  const { directory, readFiles } = createProject({})
  initializeProject(directory)
  const files = readFiles()
  expect(Object.keys(files)).toEqual(expect.arrayContaining(['app.ts', 'app.test.ts', 'stack.ts', 'cdk.json']))
  expect(JSON.parse(files['package.json']!)).toMatchObject({
    type: 'module',
    dependencies: { txyard: `file:${resolve(import.meta.dirname, '../../..')}` },
    devDependencies: { 'aws-cdk-lib': expect.stringMatching(/^\^2\./), vitest: expect.any(String) },
  })
  expect(initializeProject(directory).filter((line) => !line.startsWith('Kept'))).toEqual([])
  expect(readFiles()).toEqual(files)
})

test("keeps the user's files, and every value and the layout of their package.json", () => {
  const manifest = {
    type: 'commonjs',
    scripts: { test: 'jest' },
    dependencies: { txyard: '1', 'aws-cdk-lib': '2.300.0' },
  }
  const text = `\uFEFF${JSON.stringify(manifest, null, '\t').replaceAll('\n', '\r\n')}`
  const { directory, readFiles } = createProject({ 'app.ts': 'mine', 'cdk.json': '', 'package.json': text })
  expect(initializeProject(directory)).toContain('Kept     app.ts, which was already there')
  const files = readFiles()
  expect(files).toMatchObject({ 'app.ts': 'mine', 'cdk.json': '' })
  expect(files['package.json']).toContain('\r\n\t"type"')
  expect(JSON.parse(files['package.json']!)).toMatchObject(manifest)
  expect(JSON.parse(files['package.json']!).devDependencies).not.toHaveProperty('aws-cdk-lib')
})

test.each([
  [{ dependencies: { txyard: '1' } }, 'module'],
  [{ dependencies: { txyard: '1', express: '5' } }, undefined],
  [{ name: 'shop', dependencies: { txyard: '1' } }, undefined],
])('only a directory that depends only on txyard becomes an ES module project: %j', (manifest, type) => {
  const { directory, readFiles } = createProject({ 'package.json': JSON.stringify(manifest) })
  initializeProject(directory)
  expect(JSON.parse(readFiles()['package.json']!).type).toBe(type)
})

test('creates no file if package.json is invalid', () => {
  const { directory, readFiles } = createProject({ 'package.json': '{ "name": ' })
  expect(() => initializeProject(directory)).toThrow(/package\.json cannot be read/)
  expect(readFiles()).toEqual({ 'package.json': '{ "name": ' })
})

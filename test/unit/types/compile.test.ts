import { spawnSync } from 'node:child_process'
import { appendFileSync, copyFileSync, existsSync, globSync, readFileSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { extractCodeBlocks } from '../../support/code-blocks.ts'
import { removeDirectory, createTempDirectory } from '../../support/servers.ts'

const dir = createTempDirectory('types')
const misfitFiles = ['misfits', 'flow-misfits'].map((name) => `test/unit/types/cases/${name}.ts`)
let errors: string[]

/** The reader's own resources, which docs/deployment.md uses without declaring them. */
const deploymentDeclarations = `
declare const stack: Stack
declare const statements: import('aws-cdk-lib/aws-s3').IBucket
declare const vpc: import('aws-cdk-lib/aws-ec2').IVpc
declare const pspSecret: Secret, redisUser: Secret, postgresUser: Secret
declare const redisGroup: import('aws-cdk-lib/aws-ec2').ISecurityGroup, proxyGroup: typeof redisGroup
declare const memoryDbEndpoint: string, proxyEndpoint: string
declare const memoryMetric: import('aws-cdk-lib/aws-cloudwatch').Metric
`

beforeAll(() => {
  extractCodeBlocks(['README.md', ...globSync('docs/*.md')], dir)
  appendFileSync(join(dir, 'deployment.ts'), deploymentDeclarations)
  copyFileSync('test/unit/types/psp.ts', join(dir, 'psp.ts'))
  const config = {
    extends: resolve('test/unit/types/tsconfig.json'),
    compilerOptions: { rootDir: '/' },
    include: ['*.ts', resolve('test/unit/types/cases'), resolve('examples')],
  }
  writeFileSync(join(dir, 'tsconfig.json'), JSON.stringify(config))
  const { stdout, error } = spawnSync('node_modules/.bin/tsc', ['-p', dir, '--pretty', 'false'], { encoding: 'utf8' })
  if (error) throw error
  errors = stdout.split(/\n(?=\S)/).filter(Boolean)
})
afterAll(() => removeDirectory(dir))

test('the README, the guides, the examples and well-typed apps compile', () => {
  const missingFiles = ['README.ts', 'payment.ts', 'app.ts', 'flows.ts'].filter((name) => !existsSync(join(dir, name)))
  expect(missingFiles).toEqual([])
  expect(errors.filter((error) => !misfitFiles.some((file) => error.startsWith(file)))).toEqual([])
})

test.each(misfitFiles)('each misfit in %s is an error on its own line that names the cause', (misfits) => {
  const expected = readFileSync(misfits, 'utf8')
    .split('\n')
    .flatMap((line, index) => {
      const message = /\/\/ error: (.*)/.exec(line)?.[1]
      return message ? [[`${misfits}(${index + 2}`, expect.stringContaining(message)]] : []
    })
  const found = errors.filter((error) => error.startsWith(misfits))
  expect(found.map((error) => [error.split(',')[0], error])).toEqual(expected)
})

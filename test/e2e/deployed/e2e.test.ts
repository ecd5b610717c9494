import { expect } from 'vitest'
import { registerEndToEndTests } from '../suite.ts'
import { removeDirectory, createTempDirectory } from '../../support/launch.ts'
import { synthesize } from './assembly.ts'
import { startDeployment } from './deployment.ts'

registerEndToEndTests('the bundles of cdk synth', async () => {
  const directory = createTempDirectory('assembly')
  const assembly = await synthesize({ app: 'test/e2e/app.ts', shards: 3, redis: { primaries: 3 } }, directory)
  const lines: string[] = []
  // Without the tick, nothing repeats an invocation request that a function failed to await.
  const deployment = await startDeployment(assembly, { tickMs: false, onLine: (line) => lines.push(line) })
  return {
    ...deployment,
    async stop() {
      await deployment.stop()
      await removeDirectory(directory)
      expect(deployment.denied).toEqual([])
      expect(deployment.errors).toEqual([])
      const secrets = deployment.secrets.listPasswords()
      expect(lines.filter((line) => secrets.some((secret) => line.includes(secret)))).toEqual([])
      expect(lines.filter((line) => !/^\{.*\}$/.test(line))).toEqual([])
    },
  }
})

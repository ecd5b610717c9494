import { availableParallelism } from 'node:os'
import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'
import manifest from './package.json' with { type: 'json' }
import { waitTimeoutMs } from './test/support/wait-until.ts'

/** `txyard` and its subpaths resolve to the source, so that examples are tested as users write them. */
const alias = Object.entries(manifest.exports).map(([subpath, builtPath]) => ({
  find: new RegExp(`^txyard${subpath.slice(1)}$`),
  replacement: fileURLToPath(new URL(builtPath.replace('/dist/', '/').replace(/\.js$/, '.ts'), import.meta.url)),
}))

/** These suites need external tools, so each is a project that runs only when selected: `vitest run --project console`. */
const extraSuites = ['deployed', 'console']

function createProject(name: string, include: string[], exclude: string[] = []) {
  const env = {
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
  }
  return {
    resolve: { alias },
    test: {
      name,
      include,
      exclude: ['**/node_modules/**', ...exclude],
      env,
      // Longer than `waitTimeoutMs`, so that a wait fails first, with an error that names its condition.
      testTimeout: 2 * waitTimeoutMs,
      hookTimeout: 2 * waitTimeoutMs,
      expect: { poll: { timeout: waitTimeoutMs } },
    },
  }
}

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    // Tests mostly wait for I/O, so a two-core machine runs two workers where the default is one.
    maxWorkers: Math.max(2, availableParallelism() - 1),
    projects: [
      createProject(
        'node',
        ['{test,examples}/**/*.test.ts'],
        ['test/integration/infra/**', ...extraSuites.map((name) => `test/e2e/${name}/**`)],
      ),
      createProject('infra', ['test/integration/infra/**/*.test.ts']),
      ...(process.argv.some((argument) => argument.startsWith('--project'))
        ? extraSuites.map((name) => createProject(name, [`test/e2e/${name}/**/*.test.ts`]))
        : []),
    ],
  },
})

import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import type { BuildOptions } from 'esbuild'
import type { BundlingOptions } from '../options.ts'

const packageRoot = dirname(createRequire(import.meta.url).resolve('txyard/package.json'))

/** Resolves `path` in the package's dist directory. */
export function getDistPath(...path: string[]): string {
  return join(packageRoot, 'dist', ...path)
}

const commonOptions = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node26',
  logLevel: 'silent',
  // CommonJS packages expect these two names and `require`, and an ES module has none of them.
  define: { __dirname: 'import.meta.dirname', __filename: 'import.meta.filename' },
} as const satisfies BuildOptions

/** Returns the esbuild options for the user's code. */
export function getAppBuildOptions({ loader, define, tsconfig }: BundlingOptions): BuildOptions {
  return { ...commonOptions, loader, tsconfig, define: { ...commonOptions.define, ...define } }
}

/** Returns the esbuild options that bundle txyard's own code with a compiled app. */
export function getEngineBuildOptions(external: readonly string[] = []): BuildOptions {
  return {
    ...commonOptions,
    external: ['pg-native', ...external],
    // The app and the functions must share one copy of txyard's classes.
    alias: { txyard: getDistPath('shared/index.js'), 'txyard/client': getDistPath('shared/client/index.js') },
    // Unused AWS SDK commands can be tree-shaken only from its ES modules.
    mainFields: ['module', 'main'],
    banner: {
      js: `import { createRequire as txyardRequire } from 'node:module'; const require = txyardRequire(import.meta.url);`,
    },
  }
}

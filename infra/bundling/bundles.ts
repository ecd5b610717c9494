import { cpSync, rmSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { FileSystem, Stage } from 'aws-cdk-lib'
import { Code } from 'aws-cdk-lib/aws-lambda'
import type { Construct } from 'constructs'
import { buildSync } from 'esbuild'
import type { HandlerName } from '../../functions/catalog.ts'
import type { CompiledApp } from './compile-app.ts'
import { getDistPath, getEngineBuildOptions } from './esbuild.ts'

export interface Bundle {
  readonly code: Code
  readonly hash: string
}

export const entryPoint = 'index.handler'

/** The directory of the console's static files in its bundle. */
export const consoleDirectory = 'console'

/** Returns the directory under cdk.out for the build output `name` of `scope`. */
export function getBuildDirectory(scope: Construct, name: string): string {
  return resolve(Stage.of(scope)?.outdir ?? '.', 'txyard', scope.node.addr, name)
}

export function bundleHandler(directory: string, handler: HandlerName, app: CompiledApp): Bundle {
  const isConsole = handler === 'console'
  const loadApp = isConsole ? '' : `loadApp: async () => (await import(${JSON.stringify(app.entry)})).default`
  const entry = `
    import { createHandler } from './functions/${handler}.js'
    export const handler = createHandler({ env: process.env, ${loadApp} })`
  return createBundle(directory, entry, isConsole ? { files: { [consoleDirectory]: getDistPath('console') } } : app)
}

/** Bundles the source text `entry`, resolved from dist. Dynamic imports become chunks that load on demand. */
export function createBundle(
  directory: string,
  entry: string,
  { external, files = {} }: Partial<CompiledApp> = {},
): Bundle {
  rmSync(directory, { recursive: true, force: true })
  buildSync({
    ...getEngineBuildOptions(external),
    stdin: { contents: entry, resolveDir: getDistPath() },
    splitting: true,
    outdir: directory,
    entryNames: 'index',
    outExtension: { '.js': '.mjs' },
    // Identifiers are not minified, because stack traces and the app's own classes need them.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
  })
  for (const [to, from] of Object.entries(files)) {
    cpSync(from, join(directory, to), { recursive: true, dereference: true })
  }
  return { code: Code.fromAsset(directory), hash: FileSystem.fingerprint(directory) }
}

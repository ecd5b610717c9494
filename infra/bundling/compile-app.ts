import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { buildSync } from 'esbuild'
import type { BundlingOptions } from '../options.ts'
import { getAppBuildOptions } from './esbuild.ts'

/** An app and its packages as modules that import only txyard, Node and the `external` packages. */
export interface CompiledApp {
  readonly source: string
  readonly entry: string
  readonly external: readonly string[]
  /** Files to copy into the bundle: source paths, keyed by destination path. */
  readonly files: Readonly<Record<string, string>>
}

/**
 * The app is compiled separately from the functions, so that it has its own copies of the packages that both use. With
 * a shared zod, every cold start would load all the zod modules that the app imports.
 */
export function compileApp(app: string, directory: string, options: BundlingOptions): CompiledApp {
  if (!existsSync(app)) throw new Error(`The app ${app} does not exist`)
  const { outputFiles } = buildSync({
    ...getAppBuildOptions(options),
    entryPoints: { app },
    external: ['txyard', ...(options.external ?? [])],
    splitting: true,
    outdir: directory,
    outExtension: { '.js': '.mjs' },
    write: false,
  })
  rmSync(directory, { recursive: true, force: true })
  mkdirSync(directory, { recursive: true })
  const files: Record<string, string> = {}
  for (const file of outputFiles) {
    const isCode = file.path.endsWith('.mjs')
    // esbuild renames a `require` of an external package, which would hide it from the next build.
    writeFileSync(file.path, isCode ? file.text.replaceAll('__require("txyard', 'require("txyard') : file.contents)
    if (!isCode) files[basename(file.path)] = file.path
  }
  const external = [...(options.external ?? []), ...Object.keys(files).map((name) => `*/${name}`)]
  for (const [to, from] of Object.entries(options.copy ?? {})) {
    files[to] = join(directory, to)
    cpSync(from, files[to], { recursive: true, dereference: true })
  }
  return { source: app, entry: join(directory, 'app.mjs'), external, files }
}

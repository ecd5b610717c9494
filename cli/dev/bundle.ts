import { randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises'
import { isBuiltin } from 'node:module'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import * as esbuild from 'esbuild'
import { getModuleUrl } from '../package.ts'

const defaultAppPaths = ['app', 'src/app'].flatMap((name) => [`${name}.ts`, `${name}.js`, `${name}.mjs`])

export function findApp(appOption: string | undefined): string {
  const file = appOption ?? defaultAppPaths.find((path) => existsSync(path))
  if (!file)
    throw new Error('No app.ts was found here or in src/. Pass its path with --app, or create one with `txyard init`.')
  if (!existsSync(file)) throw new Error(`The app's file does not exist: ${resolve(file)}`)
  return file
}

/** These imports resolve to the running copy of txyard, whether or not the project has installed one. */
const txyardModules = new Map([
  ['txyard', 'shared/index'],
  ['txyard/client', 'shared/client/index'],
])

function markExternal(path: string, kind: esbuild.ImportKind): esbuild.OnResolveResult {
  return { path: kind.startsWith('require') ? path : pathToFileURL(path).href, external: true }
}

/** Leaves installed packages out of the bundle, so that they can load their native code and data files. */
const externalizePackages: esbuild.Plugin = {
  name: 'externalize-packages',
  setup(build) {
    build.onResolve({ filter: /^[^./]/ }, async ({ path, kind, importer, resolveDir, pluginData }) => {
      if (pluginData === externalizePackages || isBuiltin(path)) return undefined
      const moduleName = txyardModules.get(path)
      if (moduleName) return markExternal(fileURLToPath(getModuleUrl(moduleName)), kind)
      const found = await build.resolve(path, { kind, importer, resolveDir, pluginData: externalizePackages })
      return /\/node_modules\/.*\.([cm]?js|node)$/.test(found.path) ? markExternal(found.path, kind) : undefined
    })
  },
}

function formatImportMeta(path: string): string {
  const location = JSON.stringify({ url: pathToFileURL(path).href, dirname: dirname(path), filename: path })
  return `{ ...${location}, resolve: (name) => name[0] === '.' ? new URL(name, __importMeta.url).href : import.meta.resolve(name) }`
}

/** Makes `import.meta`, `__dirname` and `__filename` refer to the source file instead of the bundle. */
const preserveSourcePaths: esbuild.Plugin = {
  name: 'preserve-source-paths',
  setup(build) {
    build.onLoad({ filter: /\.[cm]?[jt]s$/, namespace: 'file' }, async ({ path }) => {
      const source = await readFile(path, 'utf8')
      if (!/import\.meta|__dirname|__filename/.test(source)) return undefined
      const built = await esbuild
        .build({
          entryPoints: [path],
          outdir: dirname(path),
          write: false,
          logLevel: 'silent',
          sourcemap: 'inline',
          define: {
            'import.meta': '__importMeta',
            __dirname: JSON.stringify(dirname(path)),
            __filename: JSON.stringify(path),
          },
          banner: { js: source.includes('import.meta') ? `const __importMeta = ${formatImportMeta(path)};` : '' },
        })
        .catch(() => undefined)
      // If the file does not compile, esbuild's default loader reports the error.
      return built && { contents: built.outputFiles[0]!.text, loader: 'js' }
    })
  },
}

/**
 * Bundles `file` into `outputDirectory`, and again whenever it or an import changes. `onBuild` receives the path of
 * a new bundle or the compiler's errors, and the next build waits for it.
 */
export async function watchApp(
  file: string,
  outputDirectory: string,
  onBuild: (bundle: string | Error) => Promise<void>,
): Promise<void> {
  await rm(outputDirectory, { recursive: true, force: true })
  await mkdir(outputDirectory)

  async function writeBundle({ errors, outputFiles }: esbuild.BuildResult): Promise<string | Error> {
    if (errors.length > 0) return new Error((await esbuild.formatMessages(errors, { kind: 'error' })).join('').trim())
    const bundle = join(outputDirectory, `${randomUUID()}.mjs`)
    await writeFile(bundle, outputFiles![0]!.contents)
    return bundle
  }

  const entryPathLiteral = JSON.stringify(resolve(file))
  const context = await esbuild.context({
    entryPoints: [resolve(file)],
    outdir: outputDirectory,
    write: false,
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node26',
    // An explicit list disables esbuild's `module` condition, which Node does not have.
    conditions: [],
    sourcemap: 'inline',
    sourcesContent: false,
    logLevel: 'silent',
    banner: { js: `const require = process.getBuiltinModule('node:module').createRequire(${entryPathLiteral});` },
    plugins: [
      externalizePackages,
      preserveSourcePaths,
      { name: 'report', setup: (build) => build.onEnd(async (result) => onBuild(await writeBundle(result))) },
    ],
  })
  await context.watch()
}

/** Stops esbuild's process, which would otherwise outlive this one by a second. */
export function stopWatching(): Promise<void> {
  return esbuild.stop()
}

import { spawnSync } from 'node:child_process'
import { dirname, join } from 'node:path'
import { buildSync } from 'esbuild'
import type { CompiledApp } from './compile-app.ts'
import { getEngineBuildOptions } from './esbuild.ts'

export interface AppDescription {
  readonly nodeGroups: readonly string[]
  readonly webhooks: readonly string[]
}

const loadTimeoutSeconds = 60

/**
 * Loads the app in a child process, because a construct cannot await. The process gets only `environment`, like the
 * functions that have none of the app's secrets, so an app that would fail to load in them fails at synthesis.
 */
export function describeApp(app: CompiledApp, environment: Record<string, string>): AppDescription {
  const directory = dirname(app.entry)
  const outfile = join(directory, 'describe.mjs')
  const contents = `
    import { writeSync } from 'node:fs'
    try {
      const { default: app } = await import(${JSON.stringify(app.entry)})
      const isApp = Array.isArray(app?.nodeGroups) && app.webhooks instanceof Map
      if (!isApp) throw new Error('Its default export is not the result of defineApp()')
      writeSync(3, JSON.stringify({ nodeGroups: app.nodeGroups, webhooks: [...app.webhooks.keys()] }))
    } catch (error) {
      writeSync(3, JSON.stringify({ error: String(error) }))
    }
    process.exit()`
  buildSync({ ...getEngineBuildOptions(app.external), stdin: { contents, resolveDir: directory }, outfile })
  const child = spawnSync(process.execPath, [outfile], {
    cwd: directory,
    env: environment,
    stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    encoding: 'utf8',
    timeout: loadTimeoutSeconds * 1000,
  })
  const result: AppDescription | { error: string } = child.output?.[3]
    ? JSON.parse(child.output[3])
    : { error: child.error?.message ?? (child.stderr.trim().slice(-2000) || `It exited with status ${child.status}`) }
  if (!('error' in result)) return result
  throw new Error(
    `The app ${app.source} did not load: ${result.error}\n` +
      `It is loaded with only the construct's \`environment\`, as most of its functions load it. ` +
      'If it needs a secret, read that inside a step rather than at the top of the file.',
  )
}

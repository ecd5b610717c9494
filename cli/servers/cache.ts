import { existsSync, mkdtempDisposableSync } from 'node:fs'
import { mkdir, rename } from 'node:fs/promises'
import { homedir } from 'node:os'
import { dirname, join } from 'node:path'

export function getCachePath(name: string): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'txyard', name)
}

/** Creates the directory `path` with `populate`, unless it exists. This is atomic across crashes and processes. */
export async function ensureDirectory(path: string, populate: (stagingPath: string) => Promise<void>): Promise<void> {
  if (existsSync(path)) return
  await mkdir(dirname(path), { recursive: true })
  using tempDirectory = mkdtempDisposableSync(`${path}.staging-`)
  const removeTempDirectory = (): void => tempDirectory.remove()
  process.once('exit', removeTempDirectory)
  try {
    const stagingPath = join(tempDirectory.path, 'content')
    await populate(stagingPath)
    await rename(stagingPath, path)
  } catch (error) {
    // Another process may have created `path` first.
    if (!existsSync(path)) throw error
  } finally {
    process.off('exit', removeTempDirectory)
  }
}

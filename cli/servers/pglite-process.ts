// The embedded Postgres. Arguments: the data directory, the port, and `temporary` to delete the directory at exit.
import { createHash } from 'node:crypto'
import { readFileSync, rmSync } from 'node:fs'
import { cp } from 'node:fs/promises'
import { PGlite } from '@electric-sql/pglite'
import { PGLiteSocketServer } from '@electric-sql/pglite-socket'
import { getCachePath, ensureDirectory } from './cache.ts'
import { onParentExit } from './parent.ts'

const [directory, port, persistence] = process.argv.slice(2) as [string, string, string]

/** Parse, Bind, Describe, Execute, Close and Flush: the messages of a query that a later Sync ends. */
const extendedQueryMessageTypes = new Set(Buffer.from('PBDECH'))
const syncMessage = Uint8Array.of(0x53, 0, 0, 0, 4)

/**
 * All connections share one backend, and the socket server gives it to another connection after any message outside
 * a transaction. A query that arrives in several packets could then bind its values to someone else's statement, so a
 * query in progress is reported as a transaction.
 */
class SharedBackend extends PGlite {
  isQueryInProgress = false

  override execProtocolRawStream(...args: Parameters<PGlite['execProtocolRawStream']>): Promise<void> {
    this.isQueryInProgress = extendedQueryMessageTypes.has(args[0][0]!)
    return super.execProtocolRawStream(...args)
  }

  override isInTransaction(): boolean {
    return this.isQueryInProgress || super.isInTransaction()
  }

  /** The socket server calls this to roll back for a connection that has closed. */
  override async exec(...args: Parameters<PGlite['exec']>): ReturnType<PGlite['exec']> {
    if (this.isQueryInProgress) await this.execProtocolRawStream(syncMessage, { onRawData: () => {} })
    return super.exec(...args)
  }
}

/** Creating a database takes seconds, so an empty one is cached for each build of PGlite and copied to `target`. */
async function copyEmptyDatabase(target: string): Promise<void> {
  const wasm = new URL('pglite.wasm', import.meta.resolve('@electric-sql/pglite'))
  const template = getCachePath(`pglite-${createHash('sha256').update(readFileSync(wasm)).digest('hex').slice(0, 16)}`)
  await ensureDirectory(template, async (stagingPath) => (await PGlite.create(stagingPath)).close())
  await cp(template, target, { recursive: true })
}

let stop = (): void => process.exit()
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop())
onParentExit(() => stop())
if (persistence === 'temporary') process.on('exit', () => rmSync(directory, { recursive: true, force: true }))

await ensureDirectory(directory, copyEmptyDatabase)
const db = new SharedBackend(directory)
const server = new PGLiteSocketServer({ db, host: '127.0.0.1', port: Number(port), maxConnections: 1000 })
await server.start()
stop = (): void => {
  stop = (): void => {}
  void db.close().finally(() => process.exit())
}
console.log('ready')

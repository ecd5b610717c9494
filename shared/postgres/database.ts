import pg from 'pg'
import { parseIntoClientConfig } from 'pg-connection-string'
import { TxyardError, UnavailableError } from '../model/errors.ts'
import { storeFormat } from '../model/constants.ts'
import { buildMigrationScript, latestMigration } from './migrate.ts'
import { getTables, insertTables, type Tables } from './tables.ts'

export interface ArchiveOptions {
  /** `postgres://...`. With `?sslmode=verify-full` the server's certificate and name are checked. */
  url?: string | undefined
  /** Options for `pg`, which take precedence over the URL. */
  config?: pg.ClientConfig | undefined
  /** Called for each new connection, so that a rotated password is picked up. */
  password?: (() => Promise<string>) | undefined
  /** Sets this deployment's tables apart from another's in the same database. */
  namespace: string
  /** Connections at most: 2 by default. */
  poolSize?: number | undefined
  /** For a read: 10 s by default. A bulk write gets three times as long. */
  timeoutMs?: number | undefined
}

const idleMs = 10_000
const undefinedTable = '42P01'
/** A deadlock or a serialization failure, after which the same statement can succeed. */
const conflictState = /^40/
/** Connection faults, lack of resources, a shutdown, a disk fault, a lock timeout and a read-only standby. */
const outageState = /^(08|40|53|57|58|55P03|25006)/
/** A wrong password, a missing database and a missing privilege. */
const misconfigurationState = /^(28|3D|42501)/

function getSqlState(error: unknown): string | undefined {
  return error instanceof pg.DatabaseError ? error.code : undefined
}

/**
 * A pool on a migrated schema. Each query is one unnamed statement outside any transaction block, so it pins no
 * connection of a proxy and a frozen function holds no lock. Each must be safe to run twice.
 */
export class Database {
  readonly #tables: Tables
  readonly #pool: pg.Pool
  readonly #timeoutMs: number
  readonly #lastUsed = new WeakMap<pg.PoolClient, number>()
  #migrated: Promise<void> | undefined
  #closed: Promise<void> | undefined

  constructor({ url, config, password, namespace, poolSize = 2, timeoutMs = 10_000 }: ArchiveOptions) {
    this.#tables = getTables(namespace)
    this.#timeoutMs = timeoutMs
    this.#pool = new pg.Pool({
      ...(url !== undefined && parseIntoClientConfig(url)),
      ...config,
      ...(password && { password }),
      max: poolSize,
      connectionTimeoutMillis: timeoutMs,
      idleTimeoutMillis: idleMs,
      allowExitOnIdle: true,
    })
    // Without listeners a broken socket would end the process. Its query, if it has one, is rejected as well.
    this.#pool.on('error', () => {})
    this.#pool.on('connect', (client) => client.on('error', () => {}))
  }

  /** `text` names each table as in `{transactions}`. */
  async query<Row extends pg.QueryResultRow>(
    text: string,
    values: unknown[] = [],
    { bulk = false } = {},
  ): Promise<pg.QueryResult<Row>> {
    const deadline = Date.now() + this.#timeoutMs * (bulk ? 3 : 1)
    try {
      await (this.#migrated ??= this.#migrate(deadline).catch((error: unknown) => {
        this.#migrated = undefined
        throw error
      }))
      return await this.#run<Row>(text, values, deadline)
    } catch (error) {
      // A newer format renames the tables, and the next call then reports it.
      if (getSqlState(error) === undefinedTable) this.#migrated = undefined
      throw translateError(error)
    }
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#pool.end())
  }

  async #migrate(deadline: number): Promise<void> {
    let version = await this.#readVersion(deadline)
    if (
      !version ||
      version.format < storeFormat ||
      (version.format === storeFormat && version.migration < latestMigration)
    ) {
      await this.#run(buildMigrationScript(this.#tables), [], deadline)
      version = await this.#readVersion(deadline)
    }
    if (version?.format !== storeFormat) {
      throw new TxyardError(
        'misconfigured',
        `The archive has format ${version?.format}, and this release of txyard reads format ${storeFormat}. Upgrade txyard.`,
      )
    }
  }

  async #readVersion(deadline: number): Promise<{ format: number; migration: number } | undefined> {
    try {
      const text = 'SELECT format, migration FROM {version}'
      return (await this.#run<{ format: number; migration: number }>(text, [], deadline)).rows[0]
    } catch (error) {
      if (getSqlState(error) === undefinedTable) return undefined
      throw error
    }
  }

  async #run<Row extends pg.QueryResultRow>(
    text: string,
    values: unknown[],
    deadline: number,
  ): Promise<pg.QueryResult<Row>> {
    for (;;) {
      const client = await this.#connect()
      const isReused = this.#lastUsed.has(client)
      try {
        const query = {
          text: insertTables(text, this.#tables),
          values,
          query_timeout: Math.max(1, deadline - Date.now()),
        }
        const result = await client.query<Row>(query)
        this.#lastUsed.set(client, Date.now())
        client.release()
        return result
      } catch (error) {
        client.release(true)
        // A pooled connection may have been closed while idle, which does not mean that the server is down.
        const state = getSqlState(error)
        const isTransient =
          conflictState.test(state ?? '') || (isReused && (state === undefined || outageState.test(state)))
        if (!isTransient || Date.now() + 1 >= deadline) throw error
      }
    }
  }

  /** The pool's idle timer does not fire while a Lambda is frozen, and that is when idle sockets are dropped. */
  async #connect(): Promise<pg.PoolClient> {
    for (;;) {
      const client = await this.#pool.connect()
      if (Date.now() - (this.#lastUsed.get(client) ?? Infinity) <= idleMs) return client
      client.release(true)
    }
  }
}

function translateError(cause: unknown): unknown {
  if (cause instanceof TxyardError) return cause
  const state = getSqlState(cause)
  if (state === undefined || outageState.test(state))
    return new UnavailableError('The archive is not available', { cause })
  if (misconfigurationState.test(state)) {
    return new TxyardError('misconfigured', `Postgres refused the archive's user, password or database (${state})`, {
      cause,
    })
  }
  if (state === '22021') return new TxyardError('invalid_request', 'An id or a filter holds a NUL character', { cause })
  return cause
}

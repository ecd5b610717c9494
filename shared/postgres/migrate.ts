import { upgradeTablesSql } from '../migrations/format-1/postgres.ts'
import { storeFormat } from '../model/constants.ts'
import { sqlSources } from './sql.generated.ts'
import type { Tables } from './tables.ts'

/** Only ever add a file. Each must leave the tables usable by the release before it, which runs on during a deploy. */
const migrations = Object.entries(sqlSources).flatMap(([path, sql]) => (path.startsWith('migrations/') ? sql : []))

export const latestMigration = migrations.length

/** It is one statement, and so one transaction: a function that is frozen while it migrates holds no lock. */
export function buildMigrationScript({ schema }: Tables): string {
  const steps = migrations.map(
    (sql, index) => `
      IF (SELECT format = ${storeFormat} AND migration = ${index} FROM {version}) THEN
        ${sql}
        UPDATE {version} SET migration = ${index + 1};
      END IF;`,
  )
  // CREATE SCHEMA IF NOT EXISTS would need the privilege to create one even where an administrator has made it.
  return `
    DO $migrate$ BEGIN
      PERFORM pg_advisory_xact_lock(hashtext('txyard {schema}'));
      IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '${schema.replaceAll('"', '')}') THEN
        CREATE SCHEMA {schema};
      END IF;
      CREATE TABLE IF NOT EXISTS {version} (format integer NOT NULL, migration integer NOT NULL);
      INSERT INTO {version} SELECT ${storeFormat}, 0 WHERE NOT EXISTS (SELECT FROM {version});
      ${upgradeTablesSql}
      ${steps.join('')}
    END $migrate$`
}

-- Renaming the tables fences the functions of format 1. No row is rewritten: each keeps `format` 1, and is converted
-- when it is read. The result equals postgres/migrations/001-tables.sql.
IF (SELECT format = 1 FROM {version}) THEN
  DROP PROCEDURE {schema}.save_batch_v1;
  ALTER TABLE {schema}.transactions_v1 RENAME TO transactions_v2;
  ALTER TABLE {schema}.plans_v1 RENAME TO plans_v2;
  ALTER TABLE {schema}.keys_v1 RENAME TO keys_v2;
  ALTER TABLE {schema}.transactions_v2 ADD COLUMN format smallint NOT NULL DEFAULT 1;
  ALTER TABLE {schema}.transactions_v2 ALTER format SET DEFAULT 2;
  UPDATE {version} SET format = 2, migration = 1;
END IF;

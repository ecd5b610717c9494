-- The list indexes order ids by `text_pattern_ops`. The primary key cannot give that order, so the planner never scans
-- the whole table in search of a rare value.
CREATE TABLE {transactions} (
  sequence bigint NOT NULL,
  completion_time bigint,
  is_root boolean NOT NULL,
  tx_id text COLLATE "C" PRIMARY KEY,
  owner text COLLATE "C" NOT NULL,
  external_id text COLLATE "C",
  transaction_type text COLLATE "C" NOT NULL,
  status text COLLATE "C" NOT NULL,
  parent text COLLATE "C",
  webhook_status text COLLATE "C",
  refs text[] COLLATE "C",
  summary text,
  record text NOT NULL,
  format smallint NOT NULL DEFAULT 2
);
-- lz4 takes well under half the CPU of the default. RDS has it, and PGlite does not.
IF (SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression') THEN
  ALTER TABLE {transactions} ALTER summary SET COMPRESSION lz4, ALTER record SET COMPRESSION lz4;
END IF;
CREATE INDEX by_type ON {transactions} (transaction_type, status, tx_id text_pattern_ops);
CREATE INDEX by_owner ON {transactions} (owner, transaction_type, status, tx_id text_pattern_ops);
CREATE INDEX by_parent ON {transactions} (parent, tx_id text_pattern_ops) WHERE parent IS NOT NULL;
CREATE INDEX by_webhook ON {transactions} (webhook_status, tx_id text_pattern_ops) WHERE webhook_status IS NOT NULL;
CREATE INDEX by_external_id ON {transactions} (external_id, owner) WHERE external_id IS NOT NULL;
CREATE INDEX by_reference ON {transactions} USING gin (refs) WHERE refs IS NOT NULL;
CREATE INDEX by_completion ON {transactions} (completion_time) WHERE completion_time IS NOT NULL AND is_root;
CREATE TABLE {plans} (id text COLLATE "C" PRIMARY KEY, plan text NOT NULL);
CREATE TABLE {keys} (
  id text COLLATE "C" PRIMARY KEY,
  hash text NOT NULL,
  owner text,
  name text NOT NULL,
  created_time text NOT NULL
);

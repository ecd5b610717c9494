CREATE TABLE {unhandledEvents} (
  sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  unhandled_time bigint NOT NULL,
  id text COLLATE "C" NOT NULL,
  deduplication_key text COLLATE "C" NOT NULL UNIQUE,
  webhook text COLLATE "C" NOT NULL,
  reason text COLLATE "C" NOT NULL,
  tx_id text COLLATE "C",
  event text NOT NULL
);
CREATE INDEX unhandled_by_webhook ON {unhandledEvents} (webhook, sequence);
CREATE INDEX unhandled_by_reason ON {unhandledEvents} (reason, sequence);
CREATE INDEX unhandled_by_time ON {unhandledEvents} (unhandled_time);

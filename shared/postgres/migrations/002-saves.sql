CREATE TABLE {saves} (shard integer PRIMARY KEY, committed_count bigint NOT NULL, highest_number bigint NOT NULL);

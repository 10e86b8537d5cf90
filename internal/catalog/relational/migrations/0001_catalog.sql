-- The catalog's tables. Times are nanoseconds since 1970. docs/format.md explains them.

/*postgres CREATE FUNCTION clock(given BIGINT) RETURNS BIGINT LANGUAGE sql STABLE
  RETURN coalesce(given, (extract(epoch FROM statement_timestamp()) * 1000000000)::BIGINT);*/

CREATE TABLE totals (slot BIGINT PRIMARY KEY, inline_size BIGINT NOT NULL) /*sqlite WITHOUT ROWID*/;

CREATE TABLE tenants (
  name    TEXT PRIMARY KEY,
  version BIGINT NOT NULL DEFAULT 0,
  epoch   BIGINT NOT NULL DEFAULT 0,
  fence   BIGINT NOT NULL DEFAULT 0,
  last_id BIGINT NOT NULL DEFAULT 0,
  last_commit TEXT NOT NULL DEFAULT '',
  origin      TEXT NOT NULL DEFAULT (/*sqlite lower(hex(randomblob(16)))*/ /*postgres replace(gen_random_uuid()::text, '-', '')*/),
  incarnation TEXT NOT NULL DEFAULT (/*sqlite lower(hex(randomblob(16)))*/ /*postgres replace(gen_random_uuid()::text, '-', '')*/)
) /*sqlite WITHOUT ROWID*/;

-- The earliest version that collection has left whole.
CREATE TABLE horizons (tenant TEXT PRIMARY KEY, version BIGINT NOT NULL) /*sqlite WITHOUT ROWID*/;

CREATE TABLE commits (
  tenant  TEXT NOT NULL,
  version BIGINT NOT NULL,
  id      TEXT NOT NULL UNIQUE,
  at      BIGINT NOT NULL,
  entry   TEXT NOT NULL,
  PRIMARY KEY (tenant, version)
) /*sqlite WITHOUT ROWID*/;

CREATE TABLE tables (
  tenant         TEXT NOT NULL,
  id             BIGINT NOT NULL,
  name           TEXT NOT NULL,
  created        BIGINT NOT NULL,
  dropped        BIGINT,
  defined        BIGINT NOT NULL DEFAULT 0,
  picked_sort    TEXT,
  changed        BIGINT NOT NULL DEFAULT 0,
  fields_changed BIGINT NOT NULL DEFAULT 0,
  row_count      BIGINT NOT NULL DEFAULT 0,
  size           BIGINT NOT NULL DEFAULT 0,
  fragments      BIGINT NOT NULL DEFAULT 0,
  backlog        BIGINT NOT NULL DEFAULT 0,
  used_day       BIGINT NOT NULL DEFAULT 0,
  used_events    BIGINT NOT NULL DEFAULT 0,
  used_bytes     BIGINT NOT NULL DEFAULT 0,
  author         TEXT NOT NULL DEFAULT '',
  authored       BIGINT NOT NULL DEFAULT 0,
  other_authored BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (tenant, id)
) /*sqlite WITHOUT ROWID*/;
CREATE UNIQUE INDEX tables_by_name ON tables (tenant, name) WHERE dropped IS NULL;

CREATE TABLE definitions (
  tenant     TEXT NOT NULL,
  table_id   BIGINT NOT NULL,
  version    BIGINT NOT NULL,
  replaced   BIGINT,
  definition TEXT NOT NULL,
  PRIMARY KEY (tenant, table_id, version)
);
CREATE INDEX definitions_replaced ON definitions (tenant, replaced) WHERE replaced IS NOT NULL;

CREATE TABLE states (
  tenant   TEXT NOT NULL,
  table_id BIGINT NOT NULL,
  version  BIGINT NOT NULL,
  replaced BIGINT,
  state    TEXT NOT NULL,
  PRIMARY KEY (tenant, table_id, version)
);
CREATE INDEX states_replaced ON states (tenant, replaced) WHERE replaced IS NOT NULL;

CREATE TABLE fields (
  tenant   TEXT NOT NULL,
  table_id BIGINT NOT NULL,
  data     BLOB NOT NULL,
  PRIMARY KEY (tenant, table_id)
);

CREATE TABLE counts (
  tenant   TEXT NOT NULL,
  table_id BIGINT NOT NULL,
  counts   TEXT NOT NULL,
  PRIMARY KEY (tenant, table_id)
);

CREATE TABLE fragments (
  name        TEXT PRIMARY KEY,
  tenant      TEXT NOT NULL,
  table_id    BIGINT NOT NULL,
  added       BIGINT NOT NULL,
  place       BIGINT NOT NULL,
  removed     BIGINT,
  added_at    BIGINT NOT NULL,
  stage       BIGINT NOT NULL,
  inline      BOOLEAN NOT NULL,
  row_count   BIGINT NOT NULL,
  span        BIGINT NOT NULL,
  min_time    BIGINT NOT NULL,
  max_time    BIGINT NOT NULL,
  min_version BIGINT NOT NULL,
  max_version BIGINT NOT NULL,
  size        BIGINT NOT NULL,
  footer_size BIGINT NOT NULL,
  raw_size    BIGINT NOT NULL,
  checksum    BIGINT NOT NULL,
  sort_values BLOB,
  delta       BLOB,
  regions     BIGINT NOT NULL DEFAULT 1
);
CREATE INDEX fragments_by_time ON fragments (tenant, table_id, span, max_time, min_time);
-- Its condition is always true. It keeps the planner from taking this index for a search by time.
CREATE INDEX fragments_by_version ON fragments (tenant, table_id, max_version) WHERE added >= 0;
CREATE INDEX fragments_unsettled ON fragments (tenant, table_id, min_version, added, place) WHERE stage <> 2;
CREATE INDEX fragments_by_regions ON fragments (regions, name) WHERE removed IS NULL AND NOT inline;
CREATE INDEX fragments_removed ON fragments (tenant, removed) WHERE removed IS NOT NULL;

-- A fragment's time range is narrower than the width of its span. So in each span, those that overlap a range end within that width of it.
CREATE TABLE spans (span BIGINT PRIMARY KEY, width BIGINT) /*sqlite WITHOUT ROWID*/;
INSERT INTO spans VALUES
  (0, 1073741824), (1, 8589934592), (2, 68719476736), (3, 549755813888),
  (4, 4398046511104), (5, 35184372088832), (6, 281474976710656), (7, 2251799813685248),
  (8, 18014398509481984), (9, 144115188075855872), (10, 1152921504606846976), (11, NULL),
  (12, NULL);

CREATE TABLE inline_data (name TEXT PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE receipts (
  tenant     TEXT NOT NULL,
  table_name TEXT NOT NULL,
  key        BLOB NOT NULL,
  digest     BLOB NOT NULL,
  reply      BLOB NOT NULL,
  version    BIGINT NOT NULL,
  expires    BIGINT NOT NULL,
  PRIMARY KEY (tenant, table_name, key)
) /*sqlite WITHOUT ROWID*/;
CREATE INDEX receipts_by_expiry ON receipts (tenant, expires);

CREATE TABLE offsets (
  tenant      TEXT NOT NULL,
  group_name  TEXT NOT NULL,
  topic       TEXT NOT NULL,
  topic_id    TEXT NOT NULL,
  number      BIGINT NOT NULL,
  next_offset BIGINT NOT NULL,
  PRIMARY KEY (tenant, group_name, topic, topic_id, number)
) /*sqlite WITHOUT ROWID*/;

CREATE TABLE leases (
  tenant  TEXT NOT NULL,
  job     TEXT NOT NULL,
  holder  TEXT NOT NULL,
  expires BIGINT NOT NULL,
  PRIMARY KEY (tenant, job)
) /*sqlite WITHOUT ROWID*/;

CREATE TABLE registry (
  kind     TEXT NOT NULL,
  name     TEXT NOT NULL,
  value    TEXT NOT NULL,
  revision BIGINT NOT NULL,
  expires  BIGINT NOT NULL,
  PRIMARY KEY (kind, name)
) /*sqlite WITHOUT ROWID*/;
CREATE INDEX registry_by_expiry ON registry (kind, expires);

-- Rows that every commit rewrites get room on their pages, and the fragments of a large catalog are vacuumed as often as those of a small one.
/*postgres
ALTER TABLE totals SET (fillfactor = 10);
ALTER TABLE tenants SET (fillfactor = 30);
ALTER TABLE offsets SET (fillfactor = 30);
ALTER TABLE tables SET (fillfactor = 30);
ALTER TABLE fragments SET (autovacuum_vacuum_scale_factor = 0.002, autovacuum_vacuum_threshold = 10000);
ALTER TABLE inline_data ALTER data SET STORAGE EXTERNAL;
*/

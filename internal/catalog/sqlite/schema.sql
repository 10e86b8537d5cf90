-- The catalog's tables. Times are nanoseconds since 1970. docs/format.md explains them.

CREATE TABLE totals (inline_size BIGINT NOT NULL);
INSERT INTO totals VALUES (0);

CREATE TABLE tenants (
  name    TEXT PRIMARY KEY,
  version BIGINT NOT NULL DEFAULT 0,
  epoch   BIGINT NOT NULL DEFAULT 0,
  fence   BIGINT NOT NULL DEFAULT 0,
  last_id BIGINT NOT NULL DEFAULT 0,
  origin      TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
  incarnation TEXT NOT NULL DEFAULT (lower(hex(randomblob(16))))
) WITHOUT ROWID;

CREATE TABLE commits (
  tenant  TEXT NOT NULL,
  version BIGINT NOT NULL,
  id      TEXT NOT NULL UNIQUE,
  at      BIGINT NOT NULL,
  entry   TEXT NOT NULL,
  PRIMARY KEY (tenant, version)
) WITHOUT ROWID;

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
  PRIMARY KEY (tenant, id)
) WITHOUT ROWID;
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
  removed     BIGINT,
  added_at    BIGINT NOT NULL,
  stage       BIGINT NOT NULL,
  inline      BOOLEAN NOT NULL,
  row_count   BIGINT NOT NULL,
  min_time    BIGINT NOT NULL,
  max_time    BIGINT NOT NULL,
  min_version BIGINT NOT NULL,
  max_version BIGINT NOT NULL,
  size        BIGINT NOT NULL,
  footer_size BIGINT NOT NULL,
  raw_size    BIGINT NOT NULL,
  checksum    BIGINT NOT NULL,
  sort_values BLOB,
  delta       BLOB
);
CREATE INDEX fragments_by_time ON fragments (tenant, table_id, max_time, min_time);
CREATE INDEX fragments_by_version ON fragments (tenant, table_id, max_version);
CREATE INDEX fragments_removed ON fragments (tenant, removed) WHERE removed IS NOT NULL;

CREATE TABLE inline_data (name TEXT PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE receipts (
  tenant     TEXT NOT NULL,
  table_name TEXT NOT NULL,
  key        TEXT NOT NULL,
  digest     BLOB NOT NULL,
  reply      BLOB NOT NULL,
  version    BIGINT NOT NULL,
  expires    BIGINT NOT NULL,
  PRIMARY KEY (tenant, table_name, key)
) WITHOUT ROWID;
CREATE INDEX receipts_by_expiry ON receipts (tenant, expires);

CREATE TABLE leases (
  tenant  TEXT NOT NULL,
  job     TEXT NOT NULL,
  holder  TEXT NOT NULL,
  expires BIGINT NOT NULL,
  PRIMARY KEY (tenant, job)
) WITHOUT ROWID;

CREATE TABLE registry (
  kind     TEXT NOT NULL,
  name     TEXT NOT NULL,
  value    TEXT NOT NULL,
  revision BIGINT NOT NULL,
  expires  BIGINT NOT NULL,
  PRIMARY KEY (kind, name)
) WITHOUT ROWID;
CREATE INDEX registry_by_expiry ON registry (kind, expires);

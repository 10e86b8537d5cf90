-- Gives the only table of a PostgreSQL catalog records of as many compact fragments as the setting fill.count says, spread evenly
-- over the last 30 days. Each is a minute wide, and has two services. They have no files, so a query must rule them out by service.
DO $$
DECLARE
  n      BIGINT := current_setting('fill.count');
  step   BIGINT := 30 * 86400 * 1000000000::BIGINT / n;
  latest BIGINT := clock(NULL);
  made   TEXT[] := ARRAY(SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema() AND indexname LIKE 'fragments\_%' AND indexname <> 'fragments_pkey');
  item   TEXT;
BEGIN
  -- Building the indexes afterwards is several times quicker.
  ALTER TABLE fragments DROP CONSTRAINT fragments_pkey;
  FOREACH item IN ARRAY made LOOP
    EXECUTE 'DROP INDEX ' || split_part(item, ' ', 3);
  END LOOP;
  INSERT INTO fragments (name, tenant, table_id, added, place, added_at, stage, inline, row_count, span,
      min_time, max_time, min_version, max_version, size, footer_size, raw_size, checksum, sort_values)
    SELECT tenant || '/0-' || translate(left(md5(i::TEXT), 26), '0189', 'wxyz') || '.frag', tenant, id, changed + i, 0, latest - (n - i) * step, 2, FALSE, 1000000, 2,
      latest - (n - i) * step - 60000000000, latest - (n - i) * step, changed + i, changed + i, 30000000, 50000, 250000000, i,
      convert_to('{"service":["s' || i % 97 || '","t' || i % 89 || '"]}', 'UTF8')
    FROM tables, (SELECT generate_series(1, n) AS i) numbers;
  ALTER TABLE fragments ADD PRIMARY KEY (name);
  FOREACH item IN ARRAY made LOOP
    EXECUTE item;
  END LOOP;
  UPDATE tables SET changed = changed + n, fragments = fragments + n, row_count = row_count + n * 1000000, size = size + n * 30000000;
  UPDATE tenants SET version = changed FROM tables WHERE tenant = tenants.name;
  DELETE FROM commits;
END $$

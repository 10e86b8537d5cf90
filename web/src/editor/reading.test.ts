import { expect, test } from "vitest";
import { onlyReads } from "./reading";

test.each(["SELECT created_at FROM t;", "-- why\n(select 1)", "EXPLAIN ANALYZE SELECT 1", "SELECT * FROM t WHERE m = 'delete; it'"])("%s only reads", (sql) => {
  expect(onlyReads(sql)).toBe(true);
});

test.each([
  "",
  "DROP TABLE t",
  "SELECT 1; DROP TABLE t",
  "WITH x AS (SELECT 1) DELETE FROM t",
  "EXPLAIN ANALYZE INSERT INTO t VALUES (1)",
  "SELECT E'\\''; DROP TABLE t; --'",
  "SELECT $$'$$; DROP TABLE t; --'",
  "SELECT 1 /* ' */; DROP TABLE t; --'",
  "SELECT 1 --\r; DROP TABLE t",
  'SELECT "pg_terminate_backend"(1)',
])("%s is not run for a link", (sql) => {
  expect(onlyReads(sql)).toBe(false);
});

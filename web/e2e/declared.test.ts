// Tables with declared columns, and aggregate tables.

import { expect, test } from "vitest";
import { click, counts, events, follow, region, shows, visit, withServer } from "./harness";

const server = withServer();

test("an aggregate table is searched, its dates are as written in any zone, and its hll is counted", async () => {
  await server.rows(`CREATE TABLE visits (day date, country text, users hll, PRIMARY KEY (day, country)) WITH (aggregate = 'hll_merge(users)');
    INSERT INTO visits VALUES ('2024-06-01', 'US', 'a'), ('2024-06-01', 'US', 'b'), ('2024-06-01', 'US', 'c'), ('2024-06-02', 'DE', 'd')`);
  const page = await visit(`${server.url}/?table=visits&q=us&measure=distinct(users)`, { timezoneId: "America/New_York" });
  await counts(page, 1);
  await shows(events(region(page, "Events")), /^Jun 1 2024 00:00/);
  await follow(page, "Table");
  await shows(region(page, "Table"), /distinct\(users\)3Choose/);
  expect(page.url()).not.toContain("tz=");
});

test("rows without a time are pointed out, and can be shown", async () => {
  await server.rows(`CREATE TABLE orders (id bigint, shipped date, note jsonb);
    INSERT INTO orders VALUES (1, '2024-06-01', '1'), (2, NULL, '"gift"'), (3, NULL, NULL)`);
  const page = await visit(`${server.url}/?table=orders`);
  await counts(page, 1);
  await shows(page.getByRole("status"), "the 2 rows without shipped");
  await follow(page, "Show all rows");
  await expect.poll(() => events(region(page, "Events")).count()).toBe(3);
  await click(region(page, "Events"), "gift");
  await click(page, "Filter to this");
  await expect.poll(() => events(region(page, "Events")).allInnerTexts()).toEqual([expect.stringContaining("gift")]);
});

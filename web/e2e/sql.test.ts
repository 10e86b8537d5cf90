// The SQL that the page builds, on the real server and without a browser.

import { expect, test } from "vitest";
import { numberOf, stringify } from "../src/api/json";
import { conditionsOf } from "../src/query/condition";
import { grouping, keysOf, parseMeasure } from "../src/query/measures";
import { rowsOf } from "../src/query/scope";
import { negate, termFor } from "../src/query/search";
import { groupColumn, sourceOf, type Description } from "../src/query/source";
import { withServer } from "./harness";

const server = withServer();
const describe = async (table: string) => sourceOf((await server.call(`tables/${table}`)) as Description);

test("a click on any value of any field keeps just its rows, and excluding it the others", async () => {
  const texts = ["", " ", "*", "a*", "a%", "a_", "ab", "AB", "it's", '"', "\\", "a\nb", "a\0b", "-1", "007", "OR", "(", "http://a/b", "null", "😀"].map((text) => JSON.stringify(text));
  const values = {
    message: texts,
    'Odd "name': texts,
    select: ["0", "-1", "9007199254740992", "9007199254740993", "-9223372036854775808"],
    "a.float": ["0.1", "1e21", "1e-7", "-2.5", "0.30000000000000004"],
    flag: ["true", "false"],
    tags: ['["a"]', '["a","b"]', "[]", '[{"k":1}]', '["b","a"]', "[1.0,2.50]", "[2.50,1.0]", "[2.50,1.0,1.0]", "[null,0.0]", "[1e3]", String.raw`["\u00e9\/"]`, '[{"2":0,"1":0}]'],
    mixed: ["1", '"1"', "2.5", '"n/a"', "true", '["a"]'],
  };
  const events = Object.entries(values).flatMap(([field, all]) => all.map((value) => `{${JSON.stringify(field)}: ${value}}`));
  await server.send("odd", events);
  const source = await describe("odd");
  const count = async (search: string) => (await server.rows(`SELECT count(*) ${rowsOf({ source, conditions: conditionsOf(source, search) })}`))[0]?.[0];
  for (const [field, all] of Object.entries(values)) {
    const groups = await server.rows(`SELECT ${groupColumn(source, field)}, count(*) FROM odd GROUP BY 1`);
    expect(groups).toHaveLength(field === "mixed" ? all.length : all.length + 1);
    for (const [value = null, rows] of groups) {
      const term = termFor(field, value, field === "message" || field === "tags");
      expect.soft([await count(term), await count(negate(term))], `${stringify(value)} by ${term}`).toEqual([rows, events.length - (numberOf(rows) ?? 0)]);
    }
  }
});

test("measures of sampled rows are those of the events that they stand for", async () => {
  const rows = Array.from({ length: 300 }, (_, i) => ({ g: ["a", "b", null][i % 3], ms: i % 7 === 0 ? undefined : i * i - 500, weight: i < 100 ? 20 : 1 }));
  await server.send("sampled", rows.map(({ weight, ...row }) => ({ ...row, _weight: weight })));
  await server.send("whole", rows.flatMap(({ weight, ...row }) => new Array<object>(weight).fill(row)));
  const measures = ["count", "sum(ms)", "avg(ms)", "min(ms)", "max(ms)", "p50(ms)", "p99(ms)"].flatMap((each) => parseMeasure(each) ?? []);
  for (const by of [[], ["g"]]) {
    const [sampled = [], whole = []] = await Promise.all(
      ["sampled", "whole"].map(async (table) => {
        const source = await describe(table);
        const found = await server.rows(`${grouping({ source, conditions: [] }, keysOf(source, by), measures, table === "sampled")} ORDER BY 1`);
        return found.flatMap((row) => row.slice(by.length).map((value) => numberOf(value) ?? NaN));
      }),
    );
    expect(sampled).toHaveLength(measures.length * (by.length > 0 ? 3 : 1));
    // Both ways of taking a percentile are estimates.
    sampled.forEach((value, i) => expect(Math.abs(value / (whole[i] ?? NaN) - 1)).toBeLessThan(i % measures.length < 5 ? 1e-9 : 0.03));
  }
});

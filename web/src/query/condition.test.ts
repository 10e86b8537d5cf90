import { expect, test } from "vitest";
import { conditionsOf, highlighter } from "./condition";
import { identifier, literal } from "./quote";
import { sourceOf } from "./source";

const types = { timestamp: "timestamptz", message: "text", service: "text", user: "text", "http.status": "bigint", tags: "jsonb", 'a"b': "text" };
const table = { name: "logs", kind: "events", rows: 1, more_fields: false, fields: Object.entries(types).map(([name, type]) => ({ name, type })) };
const logs = sourceOf(table);

test.each([
  ["timeout", "search('timeout')"],
  ['message:"timed out"', "search(message, 'timed out')"],
  ['message="timed out"', "message = 'timed out'"],
  ["SERVICE:cart", "service = 'cart'"],
  ["service:a_*", "service LIKE 'a\\_%'"],
  ['service:"a*"', "service = 'a*'"],
  ["user:*", '"user" IS NOT NULL'],
  ["http.status>=500", '"http.status" >= 500'],
  ["http.status:5*", `"http.status"::text LIKE '5%'`],
  ["http.status:9007199254740993", '"http.status" = 9007199254740993'],
  ["-service:cart", "(service = 'cart') IS NOT TRUE"],
  ["tags:red", "tags ? 'red'"],
  [`"a\\"b":"'; DROP TABLE logs --"`, `"a""b" = '''; DROP TABLE logs --'`],
])("%s is %s", (search, sql) => {
  expect(conditionsOf(logs, search)).toEqual([sql]);
});

test("a wrong field or number is explained", () => {
  expect(() => conditionsOf(logs, "servce:cart")).toThrow("Did you mean service?");
  expect(() => conditionsOf(logs, "status:500")).toThrow("Did you mean http.status?");
  expect(() => conditionsOf(logs, "http.status>1;--")).toThrow("holds numbers");
});

test("a field that the table's description has no room for is read by name", () => {
  expect(conditionsOf(sourceOf({ ...table, more_fields: true }), "rare:x")).toEqual(["field('rare') = 'x'"]);
});

test("names and text are quoted", () => {
  expect(["plain_1", "Upper", "select", "1st"].map(identifier)).toEqual(["plain_1", '"Upper"', '"select"', '"1st"']);
  expect(literal("a\0")).toBe("decode('6100', 'hex')");
});

test.each([
  ["pool", "Pool spool pool_size", ["Pool", "pool"]],
  ["time*", "timeout sometimes", ["timeout"]],
  ['"timed out"', "timed-out, timed", ["timed-out"]],
  ["接続", "データ接続失敗", ["接続"]],
  ["a -b service:c", "a b c", ["a"]],
])("%s is marked in %s as the server matches it", (search, text, marks) => {
  expect(text.match(highlighter(logs, search) ?? /^$/)).toEqual(marks);
});

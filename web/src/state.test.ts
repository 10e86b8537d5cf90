import { expect, test } from "vitest";
import { change, decode, encode, type State } from "./state";

const full: State = {
  page: "trace",
  table: "a&b=c",
  from: "2026-06-15T12:00:00Z",
  to: "2026-06-15T13:00:00.250Z",
  search: 'a+b "50%3A" #é',
  view: "distribution",
  groups: ["a,b", ""],
  measures: [{ fn: "count", field: "" }, { fn: "p99", field: "time (ms)" }],
  columns: ["host"],
  untimed: true,
  oldestFirst: true,
  wrap: true,
  auto: true,
  compare: "7d",
  field: "size",
  sort: -2,
  selection: { range: { from: 1000, to: 2500 }, band: { field: "size", low: 0, high: undefined } },
  event: "key",
  around: "host",
  trace: "ab",
  span: "cd",
  sql: "SELECT 1\n+ 2",
  chart: true,
  utc: true,
};

test("all of the state comes back from its URL", () => {
  expect(decode(encode(full))).toEqual(full);
  expect(encode(decode(""))).toBe("?");
});

test("what makes no sense in a URL is left at its default", () => {
  expect(decode("?page=x&view=y&from=now&to=now-1h&measure=drop(x)&compare=1y&sort=1;x&sel.from=2026-02-30&sel.to=2026-03-05")).toEqual(decode(""));
  expect(decode("?by=a&by=a&by=b&by=c&by=d&by=e").groups).toEqual(["a", "b", "c", "d"]);
});

test("a change lets go of what it makes meaningless, and no more", () => {
  expect(change(full, { table: "other" })).toMatchObject({ search: "", groups: [], selection: null, from: full.from, utc: true });
  expect(change(full, { search: "x" })).toMatchObject({ selection: null, event: "", groups: full.groups });
  expect(change(full, { search: "x", selection: full.selection }).selection).toBe(full.selection);
  expect(change(full, { page: "explore" })).toMatchObject({ trace: "", event: "key", search: full.search });
  expect(change(full, { table: full.table })).toEqual(full);
});

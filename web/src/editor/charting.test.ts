import { expect, test } from "vitest";
import { chartOf } from "./charting";

const columns = (...types: string[]) => types.map((type, i) => ({ name: `c${i}`, type }));
const [early, late] = ["2026-06-15T12:00:00Z", "2026-06-15T13:00:00Z"];

test("times make a line for each label, also one that is a number", () => {
  const chart = chartOf({ columns: columns("timestamptz", "bigint", "bigint"), rows: [[late, 200, 3], [early, 200, 1], [late, 500, 2]] });
  expect(chart).toMatchObject({ timeline: { series: [{ label: "200", values: [1, 3] }, { label: "500", values: [null, 2] }] }, note: "" });
});

test("without times there are bars, and without numbers there is no chart", () => {
  expect(chartOf({ columns: columns("text", "bigint"), rows: [["a", 1]] })).toMatchObject({ bars: [{ label: "a", values: [1] }] });
  expect(chartOf({ columns: columns("text"), rows: [["a"]] })).toBeUndefined();
});

test("what a chart leaves out is said", () => {
  const rows = Array.from({ length: 11 }, (_, i) => [early, `s${i}`, i]);
  expect(chartOf({ columns: columns("timestamptz", "text", "bigint"), rows })?.note).toContain("first 10 series");
});

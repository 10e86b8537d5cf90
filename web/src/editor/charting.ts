import { numberOf, textOf, type Json } from "../api/json";
import type { Result } from "../api/query";
import type { Timeline } from "../chart/TimeChart";
import { seriesColor } from "../format";
import { isNumeric, isTime } from "../query/source";
import { millisOf, second } from "../query/time";

export type Chart = { note: string } & ({ timeline: Timeline } | { names: string[]; bars: { label: string; values: (number | null)[] }[] });

const maxSeries = 10;
const maxBars = 100;

/** With a column of times, a line for each numeric column and each value of the others. Without one, bars. */
export function chartOf({ columns, rows }: Pick<Result, "columns" | "rows">): Chart | undefined {
  const where = (fits: (type: string) => boolean) => columns.flatMap((column, c) => (fits(column.type) ? [c] : []));
  const [time] = where(isTime);
  let [amounts, labels] = [where(isNumeric), where((type) => !isNumeric(type) && !isTime(type))];
  const name = (c: number) => columns[c]?.name ?? "";
  const labelOf = (row: Json[]) => labels.map((c) => textOf(row[c]).slice(0, 200) || "(none)").join(" · ");
  if (amounts.length === 0 || rows.length === 0) return undefined;

  const timed = rows.map((row) => ({ row, at: millisOf(textOf(row[time ?? -1])) })).filter(({ at }) => !Number.isNaN(at));
  const times = [...new Set(timed.map(({ at }) => at))].sort((a, b) => a - b);
  // A number that tells rows apart, such as a status, is a label.
  if (labels.length === 0 && amounts.length > 1 && times.length < rows.length) [labels, amounts] = [amounts.slice(0, 1), amounts.slice(1)];
  if (times.length === 0) {
    const bars = rows.slice(0, maxBars).map((row, r) => ({ label: labelOf(row) || String(r + 1), values: amounts.slice(0, 4).map((c) => numberOf(row[c])) }));
    return { names: amounts.slice(0, 4).map(name), bars, note: rows.length > maxBars ? `The first ${maxBars} rows are charted.` : "" };
  }

  const slots = new Map(times.map((at, i) => [at, i]));
  const lines = new Map<string, (number | null)[]>();
  const notes = new Set<string>();
  for (const { row, at } of timed) {
    for (const c of amounts) {
      const label = [labelOf(row), amounts.length > 1 || labels.length === 0 ? name(c) : ""].filter(Boolean).join(" · ");
      if (!lines.has(label) && lines.size < maxSeries) lines.set(label, new Array<null>(times.length).fill(null));
      const [values, slot] = [lines.get(label), slots.get(at) ?? 0];
      if (!values) notes.add(`The first ${maxSeries} series are charted.`);
      else if (values[slot] !== null) notes.add("Of a series' rows that have one time, the first is charted.");
      else values[slot] = numberOf(row[c]);
    }
  }
  // A point's column reaches halfway to its neighbours.
  const margin = ((times.at(-1) ?? 0) - (times[0] ?? 0)) / (2 * times.length) || second;
  const edges = [(times[0] ?? 0) - margin, ...times.map((at, i) => (at + (times[i + 1] ?? at + 2 * margin)) / 2)];
  const series = [...lines].map(([label, values], n) => ({ label, values, tone: seriesColor(n) }));
  return { timeline: { edges, times, series }, note: [...notes].join(" ") };
}

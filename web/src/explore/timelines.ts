// Loads the series of the events' histogram and of the time series.

import { numberOf, stringify, textOf, type Json } from "../api/json";
import type { Run } from "../api/useLoad";
import type { Series, Timeline } from "../chart/TimeChart";
import { seriesColor, severityOf } from "../format";
import { count, grouping, isTotal, keysOf, spellMeasure, weightProbe, type Measure } from "../query/measures";
import { amongGroups, bucket, type Scope } from "../query/scope";
import { edgesOf, millisOf, type Grid, type Range } from "../query/time";

export type Timed = Scope & { range: Range };

export const maxSeries = 10;

export async function isWeighted(scope: Scope, run: Run): Promise<boolean> {
  return scope.source.kind === "events" && (await run(weightProbe(scope))).rows.length > 0;
}

export function slotOf(grid: Grid, time: Json | undefined): number {
  return Math.round((millisOf(textOf(time)) - grid.start) / grid.step);
}

interface Request {
  scope: Timed;
  grid: Grid;
  fields: string[];
  measures: Measure[];
  weighted: boolean;
}

/** The groups that have most of the first measure, and whether there are others. */
async function topGroups({ scope, fields, measures, weighted }: Request, run: Run): Promise<{ groups: Json[][]; more: boolean }> {
  if (fields.length === 0) return { groups: [[]], more: false };
  const all = grouping(scope, keysOf(scope.source, fields), measures.slice(0, 1), weighted);
  const { rows } = await run(`${all}\nORDER BY ${fields.length + 1} DESC NULLS LAST, 1 LIMIT ${maxSeries + 1}`);
  return { groups: rows.slice(0, maxSeries).map((row) => row.slice(0, -1)), more: rows.length > maxSeries };
}

function bucketed({ scope, grid, fields, measures, weighted }: Request, only?: Json[][]): string {
  const { source } = scope;
  const conditions = only ? [...scope.conditions, amongGroups(source, fields, only)] : scope.conditions;
  return grouping({ ...scope, conditions }, [{ sql: bucket(source, grid), name: "time" }, ...keysOf(source, fields)], measures, weighted);
}

/** One group's values of one measure, from the rows of bucketed. */
function valuesOf(rows: Json[][], { grid, fields, measures }: Request, group: Json[], m: number): (number | null)[] {
  const values = new Array<number | null>(grid.count).fill(isTotal(measures[m] ?? count) ? 0 : null);
  const key = stringify(group);
  for (const row of rows) {
    const slot = slotOf(grid, row[0]);
    if (slot in values && stringify(row.slice(1, 1 + fields.length)) === key) values[slot] = numberOf(row[1 + fields.length + m]) ?? values[slot] ?? null;
  }
  return values;
}

function describe({ scope, fields }: Request, group: Json[], n: number): Pick<Series, "label" | "tone"> {
  const label = group.map((value) => (value === null ? "(none)" : textOf(value).slice(0, 200) || "(empty)")).join(" · ");
  const isLevel = fields.length === 1 && fields[0] === scope.source.level;
  return { label, tone: isLevel ? (severityOf(label) ?? (group[0] === null ? "debug" : seriesColor(n + 2))) : seriesColor(n) };
}

/** A timeline for each measure. shift says how much earlier the period to compare with lies. */
export async function loadSeries(request: Request, shift: number, run: Run): Promise<{ timelines: Timeline[]; more: boolean; empty: boolean }> {
  const { scope, grid, measures } = request;
  const { groups, more } = await topGroups(request, run);
  const range = { from: scope.range.from - shift, to: scope.range.to - shift };
  const past = { ...request, scope: { ...scope, range }, grid: { ...grid, start: grid.start - shift } };
  const only = request.fields.length > 0 ? groups : undefined;
  const [now, before] = await Promise.all([
    run(`${bucketed(request, more ? only : undefined)}\nORDER BY 1`),
    shift > 0 ? isWeighted(past.scope, run).then((weighted) => run(`${bucketed({ ...past, weighted }, only)}\nORDER BY 1`)) : undefined,
  ]);
  const timelines = measures.map((measure, m) => ({
    edges: edgesOf(grid),
    range: scope.range,
    series: groups.map((group, n) => ({
      ...(group.length > 0 ? describe(request, group, n) : { label: spellMeasure(measure), tone: seriesColor(m) }),
      values: valuesOf(now.rows, request, group, m),
      earlier: before && valuesOf(before.rows, past, group, m),
    })),
  }));
  return { timelines, more, empty: now.rows.length === 0 && !before?.rows.length };
}

const severities = ["error", "warn"];

/** Counts of events, split by some fields or else by level. */
export async function loadHistogram(scope: Timed, grid: Grid, by: string[], run: Run): Promise<{ timeline: Timeline; total: number; step: number }> {
  const { level, kind } = scope.source;
  const fields = by.length > 0 || level === undefined ? by : [level];
  const request = { scope, grid, fields, measures: [count], weighted: kind === "events" };

  // Levels are few, so one query does, which keeps the first view quick.
  const most = maxSeries * grid.count;
  const rows = by.length === 0 ? (await run(`${bucketed(request)}\nLIMIT ${most + 1}`)).rows : undefined;
  const groups = [...new Map(rows?.map((row) => [stringify(row.slice(1, -1)), row.slice(1, -1)])).entries()].sort(([a], [b]) => a.localeCompare(b));
  let series: Series[];
  if (rows && rows.length <= most && groups.length <= maxSeries) {
    series = groups.map(([, group], n) => ({
      ...(fields.length > 0 ? describe(request, group, n) : { label: "events", tone: "info" }),
      values: valuesOf(rows, request, group, 0),
    }));
  } else {
    const { timelines, more } = await loadSeries(request, 0, run);
    series = timelines[0]?.series ?? [];
    if (more) {
      const whole = { ...request, fields: [] };
      const totals = valuesOf((await run(bucketed(whole))).rows, whole, [], 0);
      const values = totals.map((total, i) => Math.max(series.reduce((rest, each) => rest - (each.values[i] ?? 0), total ?? 0), 0));
      series.push({ label: "(others)", tone: "debug", values });
    }
  }
  // Errors lie at the bottom, where their heights can be compared.
  const place = ({ tone }: Series) => (severities.includes(tone) ? severities.indexOf(tone) : severities.length);
  series.sort((a, b) => place(a) - place(b));
  const total = series.flatMap((each) => each.values).reduce<number>((sum, value) => sum + (value ?? 0), 0);
  return { timeline: { edges: edgesOf(grid), range: scope.range, series }, total, step: grid.step };
}

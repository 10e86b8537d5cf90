import { identifier } from "./quote";
import { numberColumn, positions, rowsOf, type Scope } from "./scope";
import { column, groupColumn, type Source } from "./source";

export const functions = ["count", "distinct", "sum", "avg", "min", "max", "p50", "p90", "p95", "p99"] as const;

export interface Measure {
  fn: (typeof functions)[number];
  /** Empty for count. */
  field: string;
}

export const count: Measure = { fn: "count", field: "" };

/** A measure as the URL and the page show it: count, or p99(duration_ms). */
export function spellMeasure({ fn, field }: Measure): string {
  return fn === "count" ? fn : `${fn}(${field})`;
}

export function parseMeasure(text: string): Measure | undefined {
  if (text === "count") return count;
  const [, name, field = ""] = /^(\w+)\((.*)\)$/s.exec(text) ?? [];
  const fn = functions.find((each) => each === name && each !== "count");
  return fn && { fn, field };
}

/** Whether a bucket without rows has the value 0, and not none. */
export function isTotal({ fn }: Measure): boolean {
  return fn === "count" || fn === "sum" || fn === "distinct";
}

function fractionOf({ fn }: Measure): number | undefined {
  return fn.startsWith("p") ? Number(fn.slice(1)) / 100 : undefined;
}

/** Gives a row if some row in the range was sampled. Where none was, plain aggregates do, and rollups can answer them. */
export function weightProbe(scope: Scope): string {
  return `SELECT _weight\n${rowsOf({ ...scope, conditions: [] }, "_weight <> 1")}\nLIMIT 1`;
}

function aggregate(source: Source, measure: Measure, weighted: boolean): string {
  if (measure.fn === "count") return weighted ? "sum(_weight)" : "count(*)";
  const x = column(source, measure.field);
  switch (measure.fn) {
    case "distinct":
      return source.types.get(measure.field) === "hll" ? `hll_count(hll_merge(${x}))` : `approx_count_distinct(${x})`;
    case "min":
    case "max":
      return `${measure.fn}(${x})`;
    case "sum":
      return weighted ? `sum(${x} * _weight)` : `sum(${x})`;
    case "avg": {
      const number = `${x}::double precision`;
      return weighted ? `sum(${number} * _weight) / nullif(sum(_weight) FILTER (WHERE ${number} IS NOT NULL), 0)` : `avg(${x})`;
    }
    default:
      return source.types.get(measure.field) === "sketch"
        ? `sketch_percentile(sketch_merge(${x}), ${fractionOf(measure) ?? 0})`
        : `approx_percentile(${x}, ${fractionOf(measure) ?? 0})`;
  }
}

export interface Key {
  sql: string;
  name: string;
}

function named(sql: string, name: string): string {
  const alias = identifier(name.replaceAll("\0", "") || "field");
  return sql === alias ? sql : `${sql} AS ${alias}`;
}

/** A query that gives the keys and then the measures, for each group. */
export function grouping(scope: Scope, keys: Key[], measures: Measure[], weighted: boolean): string {
  const { source } = scope;
  const groupBy = keys.length > 0 ? `\nGROUP BY ${positions(keys.length)}` : "";
  const needsBins = (measure: Measure) => weighted && fractionOf(measure) !== undefined && source.types.get(measure.field) !== "sketch";
  if (!measures.some(needsBins)) {
    const list = [...keys.map((key) => named(key.sql, key.name)), ...measures.map((each) => named(aggregate(source, each, weighted), spellMeasure(each)))];
    return `SELECT ${list.join(", ")}\n${rowsOf(scope)}${groupBy}`;
  }

  // No aggregate takes a percentile by weight. So for each field, values are put in bins 1% wide, and the bins' weights are summed in order.
  // Each part of the union gives its own measures and NULL for the others.
  const inner = keys.map((key, i) => `${key.sql} AS k${i}`);
  const outer = keys.map((_, i) => `k${i}`);
  const part = (own: (measure: Measure) => string | false) => measures.map((each, i) => `${own(each) || "NULL"} AS m${i}`);
  const parts = [`SELECT ${[...inner, ...part((each) => !needsBins(each) && aggregate(source, each, true)), "count(*) AS n"].join(", ")}\n${rowsOf(scope)}${groupBy}`];
  for (const field of new Set(measures.filter(needsBins).map((each) => each.field))) {
    const x = numberColumn(source, field);
    const bin = `sign(${x}) * power(1.01, round(ln(greatest(abs(${x}::double precision), 1e-300)) / ln(1.01)))`;
    const bins = `SELECT ${[...inner, `${bin} AS bin`].join(", ")}, sum(_weight) AS w\n${rowsOf(scope, `${x} IS NOT NULL`)}\nGROUP BY ${positions(keys.length + 1)}`;
    const group = keys.length > 0 ? `PARTITION BY ${outer.join(", ")}` : "";
    const own = (each: Measure) => needsBins(each) && each.field === field && `min(bin) FILTER (WHERE below >= ${fractionOf(each) ?? 0} * total)`;
    parts.push(
      `SELECT ${[...outer, ...part(own), "NULL"].join(", ")}\n` +
        `FROM (SELECT *, sum(w) OVER (${`${group} ORDER BY bin`.trim()}) AS below, sum(w) OVER (${group}) AS total FROM (\n${bins}) bins) running${groupBy}`,
    );
  }
  const list = [...keys.map((key, i) => named(`k${i}`, key.name)), ...measures.map((each, i) => named(`max(m${i})`, spellMeasure(each)))];
  return `SELECT ${list.join(", ")} FROM (\n${parts.join("\nUNION ALL\n")}\n) parts${groupBy}`;
}

export function keysOf(source: Source, fields: string[]): Key[] {
  return fields.map((name) => ({ sql: groupColumn(source, name), name }));
}

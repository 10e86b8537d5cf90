import type { Json } from "../api/json";
import { equals } from "./condition";
import { identifier, instant, literal } from "./quote";
import { column, timeColumn, type Source } from "./source";
import { day, spellLength, type Grid, type Range } from "./time";

/** The rows that a view is about. */
export interface Scope {
  source: Source;
  /** Absent for a table without times. */
  range?: Range;
  conditions: string[];
}

export function within(source: Source, { from, to }: Range): string {
  return `${timeColumn(source)} >= ${instant(from)} AND ${timeColumn(source)} < ${instant(to)}`;
}

/** The FROM and WHERE clauses of a scope, with any further conditions. */
export function rowsOf({ source, range, conditions }: Scope, ...more: string[]): string {
  const all = [...(range ? [within(source, range)] : []), ...conditions, ...more];
  return `FROM ${identifier(source.name)}${all.length > 0 ? `\nWHERE ${all.join("\n  AND ")}` : ""}`;
}

/** The start of the bucket that holds a row. */
export function bucket(source: Source, { start, step }: Grid): string {
  const width = literal(spellLength(step));
  return day % step === 0 && start % step === 0 ? `time_bucket(${width}, ${timeColumn(source)})` : `date_bin(${width}, ${timeColumn(source)}, ${instant(start)})`;
}

/** The condition that some fields have one of these lists of values. */
export function amongGroups(source: Source, fields: string[], groups: Json[][]): string {
  const each = groups.map((group) => fields.map((field, i) => equals(source, field, group[i] ?? null)).join(" AND "));
  return `(${each.join(" OR ") || "false"})`;
}

/** The select list whose rows eventOf reads. */
export function eventColumns(source: Source): string {
  return source.kind === "events" ? "_event" : "*";
}

export function positions(count: number): string {
  return Array.from({ length: count }, (_, i) => i + 1).join(", ");
}

/** A field as a number. Where a value of a text or mixed field is not one, that gives NULL. */
export function numberColumn(source: Source, name: string): string {
  const type = source.types.get(name);
  return column(source, name) + (type === "bigint" || type === "double precision" ? "" : "::double precision");
}

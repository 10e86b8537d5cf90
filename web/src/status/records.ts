import { numberOf, textOf } from "../api/json";
import type { Result } from "../api/query";
import { millisOf } from "../query/time";

export interface Row {
  text: (column: string) => string;
  number: (column: string) => number;
  /** NaN for NULL. */
  time: (column: string) => number;
}

/** The rows of a system table, read by the names of their columns. */
export function recordsOf({ columns, rows }: Result): Row[] {
  const places = new Map(columns.map((column, c) => [column.name, c]));
  return rows.map((row) => {
    const value = (column: string) => row[places.get(column) ?? -1];
    return { text: (column) => textOf(value(column)), number: (column) => numberOf(value(column)) ?? 0, time: (column) => millisOf(textOf(value(column))) };
  });
}

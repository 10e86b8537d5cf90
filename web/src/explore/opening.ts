// What the page shows when its URL does not say.

import { textOf } from "../api/json";
import { listTables, type Table } from "../api/tables";
import type { Run } from "../api/useLoad";
import { rowsOf } from "../query/scope";
import { timeColumn, type Source } from "../query/source";
import { millisOf, minute, openingRange } from "../query/time";

/** The newest time in each table's fragments. A stray event from the future makes no table the newest for ever. */
const newestSql = "SELECT table_name, max(CASE WHEN max_time <= now() THEN max_time ELSE added END) FROM varve.fragments GROUP BY 1";

/** Of the tables whose data is as new as any, logs are the likeliest to be wanted, and after them the largest. */
export function newestTable(tables: Table[], newest: Map<string, number>): string {
  const timeOf = (table: Table) => (table.rows > 0 && table.kind !== "materialized view" ? (newest.get(table.name) ?? 0) : -Infinity);
  const latest = Math.max(...tables.map(timeOf));
  const candidates = tables.filter((table) => timeOf(table) >= latest - minute).sort((a, b) => b.rows - a.rows);
  return (candidates.find((table) => table.name.includes("log")) ?? candidates[0])?.name ?? "";
}

export interface Listing {
  tables: Table[];
  newest: string;
}

/** Lists the tables, and if there is a choice to make, names the one to show. */
export async function chooseTable(choosing: boolean, run: Run, signal: AbortSignal): Promise<Listing> {
  // Without the times, the choice is only less apt.
  const [tables, times] = await Promise.all([listTables(signal), choosing ? run(newestSql).catch(() => undefined) : undefined]);
  return { tables, newest: newestTable(tables, new Map(times?.rows.map(([name, at]) => [textOf(name), millisOf(textOf(at))]))) };
}

/** A range that has rows, if the table has any that meet the conditions. */
export async function rangeWithRows(source: Source, conditions: string[], run: Run): Promise<{ from: string; to: string } | undefined> {
  const time = timeColumn(source);
  for (const more of [[`${time} <= now()`], []]) {
    const { rows } = await run(`SELECT min(${time}), max(${time}), count(*)\n${rowsOf({ source, conditions }, ...more)}`);
    const [first, last, count] = rows[0] ?? [];
    if (first != null) return openingRange(millisOf(textOf(first)), millisOf(textOf(last)), Number(textOf(count)), Date.now());
  }
  return undefined;
}

import { sourceOf, type Description, type Source } from "../query/source";
import { get, tablePath } from "./request";

export interface Table {
  name: string;
  kind: string;
  rows: number;
  bytes: number;
  fragments: number;
}

/** The tables and views that can be read. An index is read only through its table. */
export async function listTables(signal?: AbortSignal): Promise<Table[]> {
  return (await get<{ tables: Table[] }>("tables", signal)).tables.filter((table) => table.kind !== "index");
}

export async function describe(table: string, signal: AbortSignal): Promise<Source> {
  return sourceOf(await get<Description>(tablePath(table), signal));
}

/** How many tables are looked into for a trace, or for the editor's completion. */
const maxDescribed = 100;

/** Describes the largest tables, passing over one that has just been dropped. */
export async function describeAll(tables: Table[], signal: AbortSignal): Promise<Source[]> {
  const largest = tables.toSorted((a, b) => b.rows - a.rows).slice(0, maxDescribed);
  const settled = await Promise.allSettled(largest.map((table) => describe(table.name, signal)));
  return settled.flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
}

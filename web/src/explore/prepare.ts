// The first view needs three rounds of requests. Drawing the page after each takes longer than they do, so they come first.

import { query } from "../api/query";
import { describe } from "../api/tables";
import { amend, current } from "../navigation";
import type { Source } from "../query/source";
import { chooseTable, rangeWithRows } from "./opening";

/** After this long the page is drawn anyway, and asks for itself, with its signs of loading. */
const patience = 400;

/** The table of the first view, until the page has described it itself. */
export const prepared: { source?: Source } = {};

async function resolve(signal: AbortSignal): Promise<void> {
  const run = (sql: string) => query(sql, signal);
  const table = current.value.table || (await chooseTable(true, run, signal)).newest;
  if (table === "") return;
  const source = await describe(table, signal);
  const range = current.value.from === "" && source.time !== undefined ? await rangeWithRows(source, [], run) : undefined;
  signal.throwIfAborted();
  prepared.source = source;
  amend({ table, ...range });
}

/** Finds the table and the range that the URL leaves out. It never fails: the page meets the same trouble, and shows it. */
export async function prepare(): Promise<void> {
  if (current.value.page !== "explore") return;
  const signal = AbortSignal.timeout(patience);
  await Promise.race([resolve(signal).catch(() => undefined), new Promise((end) => signal.addEventListener("abort", end))]);
}

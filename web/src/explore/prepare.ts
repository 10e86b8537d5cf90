// The first view needs three rounds of requests. Drawing the page after each takes longer than they do, so they come first.

import { query } from "../api/query";
import { describe } from "../api/tables";
import { amend, current } from "../navigation";
import type { Source } from "../query/source";
import { chooseTable, rangeWithRows, type Listing } from "./opening";

/** After this long the page is drawn anyway, and asks for itself, with its signs of loading. */
const patience = 400;

interface Prepared {
  listing?: Listing;
  source?: Source;
}

const prepared: Prepared = {};

/** Hands over what was fetched for the first view. It does so once, since a later view needs it afresh. */
export function takePrepared<Name extends keyof Prepared>(name: Name): Prepared[Name] {
  const taken = prepared[name];
  prepared[name] = undefined;
  return taken;
}

async function resolve(signal: AbortSignal): Promise<void> {
  const run = (sql: string) => query(sql, signal);
  const listing = current.value.table === "" ? await chooseTable(true, run, signal) : undefined;
  const table = listing?.newest ?? current.value.table;
  if (table === "") return;
  const source = await describe(table, signal);
  const range = current.value.from === "" && source.time !== undefined ? await rangeWithRows(source, [], run) : undefined;
  signal.throwIfAborted();
  Object.assign(prepared, { listing, source });
  amend({ table, ...range });
}

/** Finds the table and the range that the URL leaves out. It never fails: the page meets the same trouble, and shows it. */
export async function prepare(): Promise<void> {
  if (current.value.page !== "explore") return;
  const signal = AbortSignal.timeout(patience);
  await Promise.race([resolve(signal).catch(() => undefined), new Promise((end) => signal.addEventListener("abort", end))]);
}

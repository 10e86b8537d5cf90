// All that decides what the page shows is in its URL.

import { count, parseMeasure, spellMeasure, type Measure } from "./query/measures";
import { parseLength, rangeOf, spellRange, type Range } from "./query/time";

export const pages = ["explore", "trace", "sql", "status", "add"] as const;
export const views = ["events", "series", "table", "distribution", "patterns", "tail"] as const;
export type View = (typeof views)[number];

export const maxGroups = 4;
export const maxMeasures = 6;
export const maxColumns = 20;

/** The rows of which the user has asked what is different: a stretch of time, a band of values, or both. */
export interface Selection {
  range?: Range;
  band?: { field: string; low?: number; high?: number };
}

export interface State {
  page: (typeof pages)[number];
  table: string;
  /** Empty until a range has been found that has rows. */
  from: string;
  to: string;
  search: string;
  view: View;
  groups: string[];
  measures: Measure[];
  /** The fields that the list of events shows, beside the usual ones. */
  columns: string[];
  /** Whether the table is shown as one without times, so that rows that lack theirs count too. */
  untimed: boolean;
  oldestFirst: boolean;
  /** Whether long messages take several lines. */
  wrap: boolean;
  /** Whether a range that ends now moves on by itself. */
  auto: boolean;
  /** "previous", a length of time, or empty. */
  compare: string;
  /** The field of the distribution or the patterns. */
  field: string;
  /** The column that orders the table, counted from 1; negative for falling order, and 0 for the default. */
  sort: number;
  selection: Selection | null;
  /** The key of the event that is open. */
  event: string;
  /** Which lines around it are shown: "all", "host" or "service"; or empty. */
  around: string;
  trace: string;
  span: string;
  sql: string;
  /** Whether the result of the SQL is shown as a chart. */
  chart: boolean;
  utc: boolean;
}

const texts = { table: "table", from: "from", to: "to", search: "q", compare: "compare", field: "field", event: "event", around: "around", trace: "trace", span: "span", sql: "sql" } as const;

/** Reads a URL's query. What makes no sense in it is left at its default. */
export function decode(query: string): State {
  const given = new URLSearchParams(query);
  const text = (name: keyof typeof texts) => given.get(texts[name]) ?? "";
  const list = (name: string, most: number) => [...new Set(given.getAll(name))].slice(0, most);
  const measures = list("measure", maxMeasures).flatMap((each) => parseMeasure(each) ?? []);
  const hasRange = rangeOf(text("from"), text("to"), Date.now()) !== undefined;
  return {
    page: pages.find((page) => page === given.get("page")) ?? "explore",
    table: text("table"),
    from: hasRange ? text("from") : "",
    to: hasRange ? text("to") : "",
    search: text("search"),
    view: views.find((view) => view === given.get("view")) ?? "events",
    groups: list("by", maxGroups),
    measures: measures.length > 0 ? measures : [count],
    columns: list("column", maxColumns),
    untimed: given.get("time") === "off",
    oldestFirst: given.get("order") === "oldest",
    wrap: given.get("lines") === "wrap",
    auto: given.get("refresh") === "auto",
    compare: text("compare") === "previous" || parseLength(text("compare")) ? text("compare") : "",
    field: text("field"),
    sort: /^-?\d\d?$/.test(given.get("sort") ?? "") ? Number(given.get("sort")) : 0,
    selection: decodeSelection(given),
    event: text("event"),
    around: text("around"),
    trace: text("trace"),
    span: text("span"),
    sql: text("sql"),
    chart: given.get("show") === "chart",
    utc: given.get("tz") === "utc",
  };
}

function decodeSelection(given: URLSearchParams): Selection | null {
  const number = (name: string) => {
    const value = Number.parseFloat(given.get(name) ?? "");
    return Number.isFinite(value) ? value : undefined;
  };
  const range = rangeOf(given.get("sel.from") ?? "", given.get("sel.to") ?? "", 0);
  const field = given.get("sel.field");
  const band = field === null ? undefined : { field, low: number("sel.low"), high: number("sel.high") };
  return range || band ? { range, band } : null;
}

export function encode(state: State): string {
  const out = new URLSearchParams();
  const put = (name: string, value: string | number | false | undefined) => {
    if (value !== undefined && value !== false && value !== "") out.append(name, String(value));
  };
  put("page", state.page !== "explore" && state.page);
  put("view", state.view !== "events" && state.view);
  for (const [name, key] of Object.entries(texts)) put(key, state[name as keyof typeof texts]);
  for (const field of state.groups) out.append("by", field);
  for (const field of state.columns) out.append("column", field);
  if (state.measures.some((each) => each.fn !== "count")) for (const each of state.measures) put("measure", spellMeasure(each));
  put("time", state.untimed && "off");
  put("order", state.oldestFirst && "oldest");
  put("lines", state.wrap && "wrap");
  put("refresh", state.auto && "auto");
  put("sort", state.sort !== 0 && state.sort);
  const { range, band } = state.selection ?? {};
  put("sel.from", range && spellRange(range).from);
  put("sel.to", range && spellRange(range).to);
  if (band) out.append("sel.field", band.field);
  put("sel.low", band?.low);
  put("sel.high", band?.high);
  put("show", state.chart && "chart");
  put("tz", state.utc && "utc");
  // A colon needs no escape in a query, and times and searches are full of them.
  return `?${out.toString().replaceAll("%3A", ":")}`;
}

/** Applies a change, and lets go of what it makes meaningless. */
export function change(state: State, patch: Partial<State>): State {
  const changes = (...names: (keyof State)[]) => names.some((name) => name in patch && patch[name] !== state[name]);
  let next = state;
  if (changes("table")) next = { ...decode(""), page: state.page, view: state.view, from: state.from, to: state.to, sql: state.sql, wrap: state.wrap, auto: state.auto, utc: state.utc };
  if (changes("from", "to", "untimed", "search", "view")) next = { ...next, selection: null, event: "", around: "" };
  if (changes("view")) next = { ...next, field: "", sort: 0 };
  if (changes("groups", "measures")) next = { ...next, sort: 0 };
  if (changes("event")) next = { ...next, around: "" };
  if (changes("page", "trace")) next = { ...next, trace: "", span: "", around: "" };
  return { ...next, ...patch };
}

import { day, minute, second, type Range } from "./query/time";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

/** 1.23M */
export function short(n: number): string {
  return n !== 0 && (Math.abs(n) < 1e-4 || Math.abs(n) >= 1e15) ? n.toExponential(1) : compact.format(n);
}

/** 1,234,567 or 12.35 */
export function long(n: number): string {
  if (n !== 0 && (Math.abs(n) < 1e-6 || Math.abs(n) >= 1e21)) return n.toExponential(2);
  return (Math.abs(n) >= 1000 ? whole : digits).format(n);
}

export function counted(n: number, noun: string): string {
  return `${whole.format(n)} ${noun}${n === 1 ? "" : "s"}`;
}

export function percent(share: number): string {
  if (share < 0.001) return share < 1e-9 ? "0%" : "<0.1%";
  return `${(100 * share).toFixed(share < 0.0995 || (share > 0.995 && share < 0.9995) ? 1 : 0)}%`;
}

export function bytes(n: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 5);
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power] ?? ""}`;
}

export function duration(millis: number): string {
  const scales = [[day, "d"], [60 * minute, "h"], [minute, "min"], [second, "s"], [1, "ms"]] as const;
  const [size, unit] = scales.find(([each]) => Math.abs(millis) >= each) ?? (millis === 0 ? [1, "ms"] : [0.001, "µs"]);
  return `${Number((millis / size).toPrecision(3))} ${unit}`;
}

export function ago(millis: number): string {
  const past = Date.now() - millis;
  if (Math.abs(past) < 2 * second) return "just now";
  const length = duration(Math.abs(past)).replace(/\.\d+/, "");
  return past > 0 ? `${length} ago` : `in ${length}`;
}

/** 2026-06-15 12:00:03.214, on the clock that is shown. */
export function stamp(millis: number, utc: boolean): string {
  if (Number.isNaN(millis)) return "";
  const offset = utc ? 0 : new Date(millis).getTimezoneOffset() * minute;
  return new Date(millis - offset).toISOString().replace("T", " ").slice(0, -1);
}

const months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** Jun 15, with the year if it is another than this. */
export function date(millis: number, utc: boolean): string {
  const [year, month, dayOfMonth] = stamp(millis, utc).slice(0, 10).split("-").map(Number);
  return `${months[(month ?? 0) - 1] ?? ""} ${dayOfMonth ?? ""}${year === new Date().getFullYear() ? "" : ` ${year ?? ""}`}`;
}

/** The time of day, down to the part that matters when times are so far apart. */
export function clock(millis: number, utc: boolean, apart = 0): string {
  return stamp(millis, utc).slice(11, apart >= minute ? 16 : apart >= second ? 19 : 23);
}

export function period({ from, to }: Range, utc: boolean): string {
  const apart = [minute, second].find((unit) => (from % unit === 0 && to % unit === 0) || to - from > 120 * unit) ?? 0;
  const [first, last] = [date(from, utc), date(to, utc)];
  return `${first}, ${clock(from, utc, apart)} – ${first === last ? "" : `${last}, `}${clock(to, utc, apart)}`;
}

export type Severity = "error" | "warn" | "info" | "debug";

export function severityOf(level: string): Severity | undefined {
  if (/^(err|fatal|crit|alert|emerg|panic|severe|[ef]$)/i.test(level)) return "error";
  if (/^(warn|w$)/i.test(level)) return "warn";
  if (/^(info|notice|ok$|unset$|i$)/i.test(level)) return "info";
  return /^(debug|trace|verbose|fine|d$)/i.test(level) ? "debug" : undefined;
}

/** The name of the nth series' colour in theme.css. */
export function seriesColor(n: number): string {
  return `series-${n % 10}`;
}

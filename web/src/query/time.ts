export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;

/** Milliseconds since 1970; from is in the range, and to is not. */
export interface Range {
  from: number;
  to: number;
}

const units: Record<string, number> = { ms: 1, s: second, m: minute, h: hour, d: day, w: 7 * day };

/** Reads a length of time such as 15m. */
export function parseLength(text: string): number | undefined {
  const [, count, unit = ""] = /^(\d{1,5})(ms|[smhdw])$/.exec(text) ?? [];
  return units[unit] && Number(count) * units[unit];
}

// The server's times lie between these.
const [earliest, latest] = [Date.UTC(1678, 0), Date.UTC(2262, 0)];

export function clamp(millis: number): number {
  return Math.min(Math.max(Math.round(millis), earliest), latest);
}

/** Reads now, now-15m, or a date and time. One without a zone is in UTC or in local time, as utc says. */
export function parseMoment(text: string, now: number, utc: boolean): number | undefined {
  if (text === "now") return now;
  if (text.startsWith("now-")) {
    const length = parseLength(text.slice(4));
    return length === undefined ? undefined : clamp(now - length);
  }
  const [, date, time = "00:00", zone = utc ? "Z" : ""] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?))? ?(Z|[+-]\d\d:\d\d)?$/.exec(text) ?? [];
  // Date.parse takes February 30 for a day in March.
  if (date === undefined || new Date(date).toJSON() !== `${date}T00:00:00.000Z`) return undefined;
  const millis = Date.parse(`${date}T${time}${zone}`);
  return Number.isNaN(millis) ? undefined : clamp(millis);
}

/** Reads a time, a timestamp or a date that the server has written. */
export function millisOf(text: string): number {
  return parseMoment(text, 0, true) ?? NaN;
}

/** The milliseconds between two of the server's times, with their fractions. */
export function between(earlier: string, later: string): number {
  const fraction = (time: string) => Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);
  return millisOf(later) - millisOf(earlier) + (fraction(later) - fraction(earlier));
}

export function rangeOf(from: string, to: string, now: number, utc = true): Range | undefined {
  const [start, end] = [parseMoment(from, now, utc), parseMoment(to, now, utc)];
  return start !== undefined && end !== undefined && start < end ? { from: start, to: end } : undefined;
}

/** A range as the URL holds it. */
export function spellRange({ from, to }: Range): { from: string; to: string } {
  const spell = (millis: number) => new Date(clamp(millis)).toISOString().replace(".000Z", "Z");
  return { from: spell(from), to: spell(to) };
}

/** The range to open a table on, given the times of its first and last rows. */
export function openingRange(first: number, last: number, rows: number, now: number): { from: string; to: string } {
  if (last > now - hour && last < now) {
    const length = ["15m", "1h", "6h"].find((each) => now - (parseLength(each) ?? 0) < first) ?? "24h";
    return { from: `now-${length}`, to: "now" };
  }
  // Of data that has stopped coming, all is shown, unless it is large.
  const from = rows > 1_000_000 ? Math.max(first, last - day) : first;
  const unit = last - from > hour ? minute : second;
  return spellRange({ from: Math.floor(from / unit) * unit, to: (Math.floor(last / unit) + 1) * unit });
}

/** Equal buckets that cover a range. */
export interface Grid {
  start: number;
  step: number;
  count: number;
}

const steps = "1ms 2ms 5ms 10ms 20ms 50ms 100ms 200ms 500ms 1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 7d 14d 28d 91d 364d 1820d"
  .split(" ")
  .map((step) => parseLength(step) ?? 0);

/** Cuts a range into at most about so many buckets, which begin at round times on the clock that is shown. */
export function gridOf({ from, to }: Range, most: number, utc: boolean): Grid {
  const step = steps.find((each) => (to - from) / each <= most) ?? Math.max(...steps);
  const origin = Date.UTC(2000, 0, 3) + (utc ? 0 : new Date(from).getTimezoneOffset() * minute); // a Monday
  const start = Math.max(origin + Math.floor((from - origin) / step) * step, earliest);
  return { start, step, count: Math.ceil((to - start) / step) };
}

export function edgesOf({ start, step, count }: Grid): number[] {
  return Array.from({ length: count + 1 }, (_, i) => start + i * step);
}

/** A length of time in its largest whole unit, as SQL and people both read it. */
export function spellLength(millis: number): string {
  const names = [[day, "day"], [hour, "hour"], [minute, "minute"], [second, "second"]] as const;
  const [size, name] = names.find(([each]) => millis % each === 0) ?? [1, "millisecond"];
  return `${millis / size} ${name}${millis === size ? "" : "s"}`;
}

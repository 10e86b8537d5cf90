import { expect, test } from "vitest";
import { day, edgesOf, gridOf, hour, minute, openingRange, parseMoment } from "./time";

const now = Date.UTC(2026, 5, 15, 12);

test.each([
  ["now-90m", now - 90 * minute],
  ["2026-06-15", now - 12 * hour],
  ["2026-06-15 14:00+02:00", now],
  ["2026-06-15T12:00:00.123456789Z", now + 123],
  ["9999-01-01", Date.UTC(2262, 0)],
  ["2026-02-30", undefined],
  ["2026-13-01", undefined],
  ["now-1y", undefined],
])("%s is %s", (text, millis) => {
  expect(parseMoment(text, now, true)).toBe(millis);
});

test("a table opens on a range that has its newest rows", () => {
  expect(openingRange(now - 20 * minute, now - 1, 10, now)).toEqual({ from: "now-1h", to: "now" });
  expect(openingRange(now - 9 * day, now - 1, 10, now)).toEqual({ from: "now-24h", to: "now" });
  expect(openingRange(now - day, now - day, 1, now)).toEqual({ from: "2026-06-14T12:00:00Z", to: "2026-06-14T12:00:01Z" });
  expect(openingRange(now - 9 * day, now - day, 5e6, now)).toEqual({ from: "2026-06-13T12:00:00Z", to: "2026-06-14T12:01:00Z" });
});

test("buckets cover a range of any length, and are few", () => {
  for (let length = 1; length < 300 * 365 * day; length *= 3) {
    const edges = edgesOf(gridOf({ from: now - length, to: now }, 150, true));
    expect([(edges[0] ?? NaN) <= now - length, (edges.at(-1) ?? NaN) >= now, edges.length <= 152]).toEqual([true, true, true]);
  }
});

import { expect, test } from "vitest";
import type { JsonObject } from "../api/json";
import { rank, type Sampled } from "./difference";

let seed = 1;
const random = (limit: number) => (seed = (seed * 48271) % 0x7fffffff) % limit;

/** Rows with fields that differ only by chance, and those that more gives. */
function sample(more: (i: number) => JsonObject, weight: (i: number) => number = () => 1): Sampled[] {
  return Array.from({ length: 2000 }, (_, i) => ({ event: { host: `h${random(20)}`, id: `r${random(1e6)}`, size: random(5000), ...more(i) }, weight: weight(i) }));
}

test("nothing stands out between samples of the same rows", () => {
  expect(rank(sample(() => ({})), sample(() => ({})))).toEqual([]);
  expect(rank([], sample(() => ({})))).toEqual([]);
});

test("a value that only the selection has comes before one that is merely commoner there", () => {
  const inside = sample((i) => ({ version: i % 5 === 0 ? "new" : "old", region: i % 100 < 55 ? "eu" : "us" }));
  const outside = sample((i) => ({ version: "old", region: i % 100 < 35 ? "eu" : "us" }));
  const ranked = rank(inside, outside);
  expect(ranked.map((each) => each.field)).toEqual(["version", "region"]);
  expect(ranked[0]?.findings).toMatchObject([{ trait: { value: "new" }, inside: 0.2, outside: 0 }, { trait: { value: "old" }, score: 0 }]);
  expect(rank(inside, outside, ["version"]).map((each) => each.field)).toEqual(["region"]);
});

test("an amount is split where the samples part", () => {
  const [first] = rank(sample(() => ({ ms: 300 + random(100) })), sample(() => ({ ms: random(300) })));
  expect(first?.findings[0]).toMatchObject({ trait: { bound: 300, sign: ">=" }, inside: 1, outside: 0 });
});

test("a field's absence counts, and a copy of the time does not", () => {
  const ranked = rank(sample(() => ({ created_at: "2026-01-02" })), sample(() => ({ created_at: "2026-01-01", user: "x" })));
  expect(ranked).toMatchObject([{ field: "user", findings: [{ trait: { value: null }, inside: 1, outside: 0 }, {}] }]);
});

test("shares are of weight", () => {
  const kind = (i: number) => ({ kind: i % 2 === 0 ? "sampled" : "whole" });
  expect(rank(sample(kind, (i) => (i % 2 === 0 ? 9 : 1)), sample(kind))[0]?.findings[0]).toMatchObject({ trait: { value: "sampled" }, inside: 0.9, outside: 0.5 });
});

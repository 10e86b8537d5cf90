import { expect, test } from "vitest";
import { binsOf } from "./bins";

test.each([
  [0, 0, null, true, false],
  [200, 503, 200, true, false],
  [-0.3, 0.7, 0.1, false, false],
  [0, 5200, 0.4, false, true],
  [1, 1e18, 1, true, true],
  [9e18, 9e18 + 2048, 9e18, true, false],
  [-1e300, 1e300, 1, false, false],
])("bins from %s to %s rise, cover that, and are few", (min, max, least, whole, logarithmic) => {
  const { edges, ...rest } = binsOf(min, max, least, whole);
  expect(rest).toEqual({ logarithmic });
  expect(edges).toEqual([...new Set(edges)].sort((a, b) => a - b));
  expect(edges[0]).toBeLessThanOrEqual(min);
  expect(edges.at(-1)).toBeGreaterThan(max);
  expect(edges.length).toBeLessThan(55);
});

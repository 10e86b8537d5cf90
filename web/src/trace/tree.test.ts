import { expect, test } from "vitest";
import { treeOf } from "./tree";

const span = (id: string, parent: string, micros: number) => ({
  span_id: id,
  parent_span_id: parent,
  timestamp: `2026-06-15T12:00:00.${String(micros).padStart(6, "0")}Z`,
  duration_ms: 2,
});

test("children follow their parent, in the order of their starts", () => {
  const { spans, length } = treeOf([span("c", "a", 1500), span("d", "b", 2000), span("b", "a", 1250), span("a", "", 0)]);
  expect(spans.map(({ id, depth, descendants, start }) => [id, depth, descendants, start])).toEqual([["a", 0, 3, 0], ["b", 1, 1, 1.25], ["d", 2, 0, 2], ["c", 1, 0, 1.5]]);
  expect(length).toBe(4);
});

test("each span of a broken trace is shown once", () => {
  const { spans } = treeOf([span("orphan", "lost", 1), span("orphan", "lost", 1), span("x", "y", 2), span("y", "x", 3), span("self", "self", 4)]);
  expect(spans.map(({ id, depth }) => [id, depth])).toEqual([["orphan", 0], ["x", 0], ["y", 1], ["self", 0]]);
});

test("a trace can be deeper than the stack", () => {
  const { spans } = treeOf(Array.from({ length: 20_000 }, (_, i) => span(`${i}`, `${i - 1}`, i)));
  expect(spans[0]?.descendants).toBe(19_999);
});

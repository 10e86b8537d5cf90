import { member, numberOf, textOf, type JsonObject } from "../api/json";
import { between } from "../query/time";

export interface Span {
  id: string;
  name: string;
  service: string;
  failed: boolean;
  /** In milliseconds, from the start of the trace. */
  start: number;
  duration: number;
  depth: number;
  /** How many of the spans that follow it lie under it. */
  descendants: number;
  fields: JsonObject;
}

export interface Tree {
  /** Each parent before its children, and those in the order of their starts. */
  spans: Span[];
  /** The time of the first span's start. */
  origin: string;
  length: number;
}

/** A span that was stored twice is shown once. One whose parent is missing, or that is its own ancestor, becomes a root. */
export function treeOf(rows: JsonObject[]): Tree {
  const text = (fields: JsonObject | undefined, name: string) => (fields ? textOf(member(fields, name)) : "");
  const sorted = rows.toSorted((a, b) => between(text(b, "timestamp"), text(a, "timestamp")));
  const origin = text(sorted[0], "timestamp");
  const ids = new Set(sorted.map((row) => text(row, "span_id")));
  const children = new Map<string, JsonObject[]>();
  for (const row of sorted) {
    const siblings = children.get(text(row, "parent_span_id")) ?? [];
    siblings.push(row);
    children.set(text(row, "parent_span_id"), siblings);
  }

  const spans: Span[] = [];
  const placed = new Set<string>();
  for (const root of [...sorted.filter((row) => !ids.has(text(row, "parent_span_id"))), ...sorted]) {
    // Without recursion, since a trace can be deeper than the stack.
    const todo: [JsonObject, number][] = [[root, 0]];
    for (let next = todo.pop(); next; next = todo.pop()) {
      const [fields, depth] = next;
      const id = text(fields, "span_id");
      if (placed.has(id)) continue;
      placed.add(id);
      const [start, duration] = [between(origin, text(fields, "timestamp")), Math.max(numberOf(member(fields, "duration_ms")) ?? 0, 0)];
      spans.push({ id, name: text(fields, "name"), service: text(fields, "service"), failed: text(fields, "status") === "error", start, duration, depth, descendants: 0, fields });
      for (const child of (children.get(id) ?? []).toReversed()) todo.push([child, depth + 1]);
    }
  }
  for (let i = spans.length - 1; i >= 0; i--) {
    const span = spans[i];
    for (let child = spans[i + 1]; span && child && child.depth > span.depth; child = spans[i + 1 + span.descendants]) span.descendants += 1 + child.descendants;
  }
  return { spans, origin, length: spans.reduce((end, span) => Math.max(end, span.start + span.duration), 0) };
}

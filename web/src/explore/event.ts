import { isObject, member, stringify, textOf, type JsonObject } from "../api/json";
import type { Result } from "../api/query";
import type { Source } from "../query/source";
import { millisOf } from "../query/time";

export interface Event {
  /** Its time and a hash of its fields: enough to find it again from a URL. */
  key: string;
  fields: JsonObject;
  /** As the server wrote it, with its nanoseconds. Empty if the table has no times. */
  time: string;
  millis: number;
}

export function eventOf(source: Source, fields: JsonObject): Event {
  const [time, text] = [textOf(member(fields, source.time)), stringify(fields)];
  let hash = 0x811c9dc5; // FNV-1a
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return { key: `${time}_${(hash >>> 0).toString(36)}`, fields, time, millis: millisOf(time) };
}

export function timeInKey(key: string): string {
  return key.slice(0, Math.max(key.lastIndexOf("_"), 0));
}

/** The fields in the rows of a query whose select list is eventColumns, less so many columns at its end. */
export function fieldsIn(source: Source, { columns, rows }: Result, less = 0): JsonObject[] {
  const names = columns.slice(0, columns.length - less).map((each) => each.name);
  return rows.map((row) =>
    source.kind === "events" && isObject(row[0]) ? row[0] : Object.fromEntries(names.flatMap((name, i) => (row[i] == null ? [] : [[name, row[i]]]))),
  );
}

export function eventsIn(source: Source, result: Result): Event[] {
  return fieldsIn(source, result).map((fields) => eventOf(source, fields));
}

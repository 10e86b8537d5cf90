/** A number that a double cannot hold, as it was written. */
export class Digits {
  constructor(readonly text: string) {}
}

export type Json = null | boolean | number | string | Digits | Json[] | JsonObject;
export interface JsonObject {
  [name: string]: Json;
}

const risky = /[\d.]{16}|\d[eE][+-]?\d{3}(?![\w"])/;
const tokens = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** JSON.parse, but for numbers that would lose digits, which become Digits. */
export function parseJson(text: string): Json {
  if (!risky.test(text)) return JSON.parse(text) as Json;
  // Such numbers pass through JSON.parse as strings, behind a mark that no event can know.
  const mark = `#${crypto.getRandomValues(new Uint32Array(3)).join("-")}#`;
  const marked = text.replace(tokens, (token) => (token.startsWith('"') || survives(token) ? token : `"${mark}${token}"`));
  if (marked.length === text.length) return JSON.parse(text) as Json;
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? new Digits(value.slice(mark.length)) : value,
  ) as Json;
}

function survives(token: string): boolean {
  return String(Number(token)) === token || (token.length < 16 && !/[eE][+-]?\d{3}/.test(token));
}

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Digits);
}

/** Reads a member whose name may be one that every object inherits, such as "constructor". */
export function member(object: JsonObject, name: string | undefined): Json {
  return name !== undefined && Object.hasOwn(object, name) ? (object[name] ?? null) : null;
}

/** JSON.stringify for what parseJson gives. */
export function stringify(value: Json, indent = "", margin = "\n"): string {
  if (value instanceof Digits) return value.text;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const [inner, outer] = indent ? [margin + indent, margin] : ["", ""];
  const items = Array.isArray(value)
    ? value.map((item) => stringify(item, indent, inner))
    : Object.entries(value).map(([name, item]) => `${JSON.stringify(name)}:${indent && " "}${stringify(item, indent, inner)}`);
  const body = items.length > 0 ? inner + items.join(`,${inner}`) + outer : "";
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

/** A value as people read it: text without quotes, and nothing for NULL. */
export function textOf(value: Json | undefined): string {
  return value == null ? "" : typeof value === "string" ? value : stringify(value);
}

/** The nearest double, or null for what is not a number. */
export function numberOf(value: Json | undefined): number | null {
  const number = value instanceof Digits ? Number(value.text) : value;
  return typeof number === "number" && Number.isFinite(number) ? number : null;
}

/** Closes the start of a query's reply after its last whole row. */
export function closeAfterLastRow(text: string): string {
  let [depth, end, inRows] = [0, 0, false];
  for (let i = 0; i < text.length; i++) {
    const c = text[i];
    if (c === '"') {
      if (depth === 1) inRows = text.startsWith('"rows"', i);
      for (i++; i < text.length && text[i] !== '"'; i++) if (text[i] === "\\") i++;
    } else if (c === "[" || c === "{") {
      if (++depth === 2 && inRows) end = i + 1;
    } else if ((c === "]" || c === "}") && --depth === 2 && inRows) {
      end = i + 1;
    }
  }
  return `${text.slice(0, end)}]}`;
}

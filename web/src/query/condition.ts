import { parseJson, stringify, textOf, type Json } from "../api/json";
import { escapeLike, isNumeral, literal } from "./quote";
import { parseSearch, SearchError, spellField, type Sign, type Term, type Text } from "./search";
import { column, isNumeric, type Source } from "./source";

/** The conditions of a search, all of which must hold. It throws a SearchError. */
export function conditionsOf(source: Source, search: string): string[] {
  const term = parseSearch(search);
  return (term.kind === "and" ? term.terms : [term]).map((each) => compile(source, each));
}

function compile(source: Source, term: Term): string {
  switch (term.kind) {
    case "and":
    case "or":
      return `(${term.terms.map((each) => compile(source, each)).join(` ${term.kind.toUpperCase()} `)})`;
    case "not":
      return not(compile(source, term.term));
    case "words":
      return words(source, term.value);
    case "field":
      return compare(source, resolve(source, term.field), term.sign, term.value);
  }
}

/** A row that lacks the field is among those that do not match. */
export function not(condition: string): string {
  return `(${condition}) IS NOT TRUE`;
}

const hasWords = (text: string) => /[\p{L}\p{N}]/u.test(text);

function words(source: Source, { text, quoted }: Text): string {
  if (text === "*" && !quoted) return "true";
  if (!hasWords(text)) {
    if (source.message === undefined) throw new SearchError(`${JSON.stringify(text)} has no letters or digits to search for.`);
    return wordsIn(column(source, source.message), text);
  }
  return `search(${literal(text.replaceAll("\0", " "))})`;
}

function wordsIn(sql: string, text: string): string {
  return hasWords(text) ? `search(${sql}, ${literal(text.replaceAll("\0", " "))})` : `${sql} LIKE ${literal(`%${escapeLike(text)}%`)}`;
}

function resolve(source: Source, name: string): string {
  if (source.types.has(name)) return name;
  const alike = source.fields.filter((field) => field.name.toLowerCase() === name.toLowerCase());
  if (alike.length === 1 && alike[0]) return alike[0].name;
  if (source.kind === "events" && (source.more_fields || name === "_weight")) return name;
  const near = source.fields.find((field) => resembles(field.name.toLowerCase(), name.toLowerCase()));
  const advice = near ? `Did you mean ${spellField(near.name)}?` : "To search for such text, put it in double quotes.";
  throw new SearchError(`${source.name} has no field ${spellField(name)}. ${advice}`);
}

/** Whether one slip of the hand, or a missing prefix, turns a name into what was typed. */
function resembles(name: string, typed: string): boolean {
  let same = 0;
  while (same < name.length && name[same] === typed[same]) same++;
  const rest = (a: number, b: number) => name.slice(same + a) === typed.slice(same + b);
  return name.endsWith(`.${typed}`) || (typed.length > 2 && (rest(1, 0) || rest(0, 1) || rest(1, 1) || rest(2, 2)));
}

function compare(source: Source, field: string, sign: Sign, value: Text): string {
  const [sql, type, { text, quoted }] = [column(source, field), source.types.get(field), value];
  if (sign === "!=") return not(compare(source, field, "=", value));
  if (sign === "~") return `pattern(${sql}) = ${literal(text)}`;
  if (sign !== ":" && sign !== "=") {
    const asNumber = isNumeric(type) || (isNumeral(text) && !quoted);
    return `${sql} ${sign} ${asNumber ? numeral(field, text) : literal(text)}`;
  }
  if (text === "*" && !quoted) return `${sql} IS NOT NULL`;
  const wild = !quoted && text.includes("*");
  if (sign === ":" && field === source.message && text !== "" && !(wild && /\*./.test(text))) return wordsIn(sql, text);
  if (wild) return `${sql}${type === "text" ? "" : "::text"} LIKE ${literal(escapeLike(text).replaceAll("*", "%"))}`;
  if (sign === ":" && type === "jsonb" && !/^[[{]/.test(text)) {
    return isNumeral(text) ? `(${sql} ? ${literal(text)} OR ${sql} @> ${literal(text)})` : `${sql} ? ${literal(text)}`;
  }
  return equals(source, field, text);
}

function numeral(field: string, text: string): string {
  if (/^(NaN|-?Infinity)$/.test(text)) return literal(text);
  if (!isNumeral(text)) throw new SearchError(`${spellField(field)} holds numbers, and ${JSON.stringify(text)} is not one.`);
  return text;
}

/** The condition that a field has a value, such as one that a query has given. */
export function equals(source: Source, field: string, value: Json): string {
  const [sql, type, text] = [column(source, field), source.types.get(field), textOf(value)];
  if (value === null) return `${sql} IS NULL`;
  if (type === "jsonb") return equalsJson(sql, text);
  return `${sql} = ${isNumeric(type) ? numeral(field, text) : literal(text)}`;
}

/** Finds what the page shows otherwise than it was sent: 1.0, 1e3, -0, an escape, and keys that are integers, which objects reorder. */
const respelled = String.raw`\.\d*0\b|\.0{6}|\d[eE]|-0\b|\\[u/]|"\d+":`;

/** So many of an array's elements are compared in their places. */
const maxPlaces = 16;

/** The server compares JSON as text. Where that text cannot be had back, each value must contain the other, which alone would ignore order. */
function equalsJson(sql: string, text: string): string {
  const [given, value] = [literal(text), containerIn(text)];
  if (value === undefined) return `(${sql} #>> '{}')::text = ${given}`;
  const alike = [`${sql}::text ~ ${literal(respelled)}`, `${sql} @> ${given}`, `${sql} <@ ${given}`];
  if (Array.isArray(value)) {
    alike.push(`jsonb_array_length(${sql}) = ${value.length}`, ...value.slice(0, maxPlaces).map((each, i) => `${sql} -> ${i} @> ${literal(stringify(each))}`));
  }
  return `(${sql}::text = ${given} OR ${alike.join(" AND ")})`;
}

function containerIn(text: string): Json | undefined {
  try {
    return /^[[{]/.test(text) ? parseJson(text) : undefined;
  } catch {
    return undefined;
  }
}

/** What to highlight in the rows that a search has found. */
export function highlighter(source: Source, search: string): RegExp | null {
  const patterns: string[] = [];
  const visit = (term: Term) => {
    if (term.kind === "and" || term.kind === "or") term.terms.forEach(visit);
    if (term.kind !== "words" && !(term.kind === "field" && term.sign === ":" && term.field === source.message)) return;
    const parts = term.value.text.match(/[\p{L}\p{N}]+/gu);
    if (!parts) return;
    // Han, kana and Thai have no spaces: each character is a word.
    const letter = "(?![\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}])[\\p{L}\\p{N}]";
    const end = term.value.text.endsWith("*") ? `(?:${letter})*` : `(?!(?<=${letter})${letter})`;
    patterns.push(`(?!(?<=${letter})${letter})${parts.join("[^\\p{L}\\p{N}]+")}${end}`);
  };
  visit(parseSearch(search));
  return patterns.length > 0 ? new RegExp(`(${patterns.join("|")})`, "giu") : null;
}

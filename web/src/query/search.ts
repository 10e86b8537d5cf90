// The grammar of the search box:
//
//   search  = all { "OR" all }
//   all     = term { ["AND"] term }
//   term    = ("-" | "NOT") term | "(" search ")" | text [ sign (text | "(" search ")") ]
//   sign    = ":" | "=" | "!=" | "<" | "<=" | ">" | ">=" | "~" | ":" sign
//   text    = word | phrase in double quotes, with the escapes of JSON

import { textOf, type Json } from "../api/json";

export type Sign = ":" | "=" | "!=" | "<" | "<=" | ">" | ">=" | "~";

export interface Text {
  text: string;
  quoted: boolean;
}

export type Term =
  | { kind: "and" | "or"; terms: Term[] }
  | { kind: "not"; term: Term }
  | { kind: "words"; value: Text }
  | { kind: "field"; field: string; sign: Sign; value: Text };

export class SearchError extends Error {}

const maxDepth = 32;
const maxLength = 20_000;

/** The field and sign that the terms in brackets share, as in level:(warn OR error). */
type Scope = { field: string; sign: Sign } | undefined;

class Parser {
  private at = 0;

  constructor(private readonly input: string) {}

  whole(): Term {
    const term = this.search(undefined, 0);
    if (this.at < this.input.length) throw new SearchError("A ) has no ( before it.");
    return term;
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.input)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }

  private atEnd(): boolean {
    return this.take(/\s*(?=\)|$|OR(?=[\s("]|$))/y) !== undefined;
  }

  private search(scope: Scope, depth: number): Term {
    const terms = [this.all(scope, depth)];
    while (this.take(/OR/y)) terms.push(this.all(scope, depth));
    return joined("or", terms);
  }

  private all(scope: Scope, depth: number): Term {
    const terms = [this.term(scope, depth)];
    while (!this.atEnd()) {
      this.take(/\s*AND(?=[\s("]|$)/y);
      terms.push(this.term(scope, depth));
    }
    return joined("and", terms);
  }

  private term(scope: Scope, depth: number): Term {
    if (depth > maxDepth) throw new SearchError(`Brackets and negations can be nested ${maxDepth} deep.`);
    if (this.atEnd()) throw new SearchError("A word or a condition is missing beside AND, OR, NOT or a bracket.");
    this.take(/\s*/y);
    // Among a field's values, -1 is a number.
    if (this.take(scope ? /-(?=[^\s)\d.])|NOT(?=[\s("]|$)/y : /-(?=[^\s)-])|NOT(?=[\s("]|$)/y)) return { kind: "not", term: this.term(scope, depth + 1) };
    if (this.take(/\(/y)) return this.bracket(scope, depth);
    if (scope) return { kind: "field", ...scope, value: this.text() };

    const start = this.at;
    // Neither 10.0.0.7:443 nor https://example.com names a field.
    const field = this.phrase() ?? this.take(/[\p{L}_@$][\p{L}\p{N}_@$.-]*/uy);
    const written = field === undefined ? undefined : this.take(/:?(!=|<=|>=|[<>=])|~|:(?!\/\/|:)/y);
    if (field === undefined || written === undefined) {
      this.at = start;
      return { kind: "words", value: this.text() };
    }
    const sign = written.replace(/^:(?=.)/, "") as Sign;
    this.take(/\s*/y);
    if (this.take(/\(/y)) return this.bracket({ field, sign }, depth);
    if (this.take(/(?=\)|$)/y) !== undefined) throw new SearchError(`A value is missing after ${field}${written}`);
    return { kind: "field", field, sign, value: this.text() };
  }

  private bracket(scope: Scope, depth: number): Term {
    const term = this.search(scope, depth + 1);
    if (!this.take(/\)/y)) throw new SearchError("A ( is not closed.");
    return term;
  }

  private text(): Text {
    const phrase = this.phrase();
    return phrase === undefined ? { text: this.take(/[^\s()"]+/y) ?? "", quoted: false } : { text: phrase, quoted: true };
  }

  private phrase(): string | undefined {
    if (this.input[this.at] !== '"') return undefined;
    const phrase = this.take(/"(?:[^"\\]|\\.)*"/sy);
    if (phrase === undefined) throw new SearchError('A " is not closed.');
    // Any other backslash stands for itself, as in a Windows path.
    return phrase.slice(1, -1).replace(/\\(["\\bfnrt]|u[\da-fA-F]{4})/g, (escape) => JSON.parse(`"${escape}"`) as string);
  }
}

function joined(kind: "and" | "or", terms: Term[]): Term {
  return terms.length === 1 && terms[0] ? terms[0] : { kind, terms };
}

export function parseSearch(input: string): Term {
  if (input.length > maxLength) throw new SearchError(`A search can have ${maxLength.toLocaleString("en")} characters.`);
  return input.trim() === "" ? { kind: "and", terms: [] } : new Parser(input).whole();
}

/** A field's name as the search box takes it. */
export function spellField(name: string): string {
  return /^[A-Za-z_@$][\w@$.-]*$/.test(name) && !/^(AND|OR|NOT)$/.test(name) ? name : JSON.stringify(name);
}

export function spellValue(value: Json): string {
  const text = textOf(value);
  return /^(?!\/\/)[\w./@+-][\w./@+:-]*$/.test(text) ? text : JSON.stringify(text);
}

/** The term for the rows whose field has just this value. exact is for the message, in which a colon finds words. */
export function termFor(field: string, value: Json, exact = false): string {
  return value === null ? `-${spellField(field)}:*` : spellField(field) + (exact ? "=" : ":") + spellValue(value);
}

export function negate(term: string): string {
  return term.startsWith("-") ? term.slice(1) : `-${term}`;
}

/** Adds a term to a search, unless it is there. It takes the place of its opposite. */
export function addTerm(search: string, term: string): string {
  let parsed: Term;
  try {
    parsed = parseSearch(search);
  } catch {
    return `${search} ${term}`;
  }
  if (parsed.kind === "or") return `(${search.trim()}) ${term}`;
  const present = (parsed.kind === "and" ? parsed.terms : [parsed]).map((each) => JSON.stringify(each));
  if (present.includes(JSON.stringify(parseSearch(term)))) return search;
  const opposite = negate(term);
  const [before, after, ...more] = ` ${search} `.split(` ${opposite} `);
  if (present.includes(JSON.stringify(parseSearch(opposite))) && before !== undefined && after !== undefined && more.length === 0) {
    return `${before} ${term} ${after}`.trim();
  }
  return `${search.trim()} ${term}`.trim();
}

import { expect, test } from "vitest";
import { Digits } from "../api/json";
import { addTerm, negate, parseSearch, SearchError, termFor, type Term } from "./search";

function spell(term: Term): string {
  switch (term.kind) {
    case "and":
    case "or":
      return `${term.kind}(${term.terms.map(spell).join(", ")})`;
    case "not":
      return `not(${spell(term.term)})`;
    case "words":
      return `<${term.value.text}>`;
    case "field":
      return `${term.field} ${term.sign} <${term.value.text}>`;
  }
}

test.each([
  ["  ", "and()"],
  ['timeout "pool exhausted"', "and(<timeout>, <pool exhausted>)"],
  ["a b OR c AND d", "or(and(<a>, <b>), and(<c>, <d>))"],
  ["a (b OR c)", "and(<a>, or(<b>, <c>))"],
  ["or ORDER NOTE ANDROID", "and(<or>, <ORDER>, <NOTE>, <ANDROID>)"],
  ["-level:debug NOT x", "and(not(level : <debug>), not(<x>))"],
  ["http.status>=500 n:<3 a!=b", "and(http.status >= <500>, n < <3>, a != <b>)"],
  ["level:(warn OR error)", "or(level : <warn>, level : <error>)"],
  ["n:(-1 OR -x)", "or(n : <-1>, not(n : <x>))"],
  ['"a b":"c\\"d"', 'a b : <c"d>'],
  ['path:"C:\\Windows"', "path : <C:\\Windows>"],
  ["10.0.0.7:443 https://example.com/a std::vector --force", "and(<10.0.0.7:443>, <https://example.com/a>, <std::vector>, <--force>)"],
])("%s is read as %s", (search, tree) => {
  expect(spell(parseSearch(search))).toBe(tree);
});

test.each([
  ["(a", "( is not closed"],
  ["a)", ") has no ("],
  ['"a', '" is not closed'],
  ["a OR", "missing"],
  ["()", "missing"],
  ["level:", "missing after level:"],
  ["(".repeat(40), "32 deep"],
  ["a ".repeat(10_001), "20,000 characters"],
])("bad search %# is refused", (search, message) => {
  expect(() => parseSearch(search)).toThrow(message);
});

/** Seeded texts of the characters and words that mean something in a search. */
function texts(count: number): string[] {
  const pieces = [...'()"\\:=<>!~-*/ \n\0.a1é😀'.matchAll(/./gsu)].map(([piece]) => piece).concat("OR", "AND", "NOT");
  let seed = 1;
  const next = (limit: number) => (seed = (seed * 48271) % 0x7fffffff) % limit;
  return Array.from({ length: count }, () => Array.from({ length: next(7) }, () => pieces[next(pieces.length)]).join(""));
}

test("any text is either read or refused", () => {
  const faults = texts(5000).filter((text) => {
    try {
      parseSearch(text);
      return false;
    } catch (error) {
      return !(error instanceof SearchError);
    }
  });
  expect(faults).toEqual([]);
});

test("the term for any field and value is read as just those", () => {
  texts(3000).forEach((text, i, all) => {
    const field = all[i + 1] ?? "f";
    const term = { kind: "field", field, sign: ":", value: { text } };
    expect(parseSearch(termFor(field, text))).toMatchObject(term);
    expect(parseSearch(negate(termFor(field, text)))).toMatchObject({ kind: "not", term });
  });
  expect(termFor("id", new Digits("9007199254740993"))).toBe("id:9007199254740993");
  expect(negate(termFor("id", null))).toBe("id:*");
});

test.each([
  ["", "a:1", "a:1"],
  ["x a:1", "a:1", "x a:1"],
  ["x a:1 y", "-a:1", "x -a:1 y"],
  ["x OR y", "a:1", "(x OR y) a:1"],
  ['"x a:1 y"', "-a:1", '"x a:1 y" -a:1'],
])("%s narrowed by %s is %s", (search, term, narrowed) => {
  expect(addTerm(search, term)).toBe(narrowed);
});

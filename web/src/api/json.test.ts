import { expect, test } from "vitest";
import { closeAfterLastRow, Digits, member, numberOf, parseJson, stringify } from "./json";

test.each(["9007199254740993", "-9223372036854775808", "18446744073709551615", "0.12345678901234567890", "1e400"])("%s keeps its digits", (number) => {
  const text = `{"a":[${number},1.5],"b":"${number} \\" ${number}"}`;
  expect(parseJson(text)).toEqual({ a: [new Digits(number), 1.5], b: `${number} " ${number}` });
  expect(stringify(parseJson(text))).toBe(text);
});

test("a number that a double holds is a number", () => {
  expect(parseJson("[9007199254740991,0.30000000000000004,1.50]")).toEqual([9007199254740991, 0.30000000000000004, 1.5]);
  expect([new Digits("9007199254740993"), "1", new Digits("1e400")].map(numberOf)).toEqual([9007199254740992, null, null]);
});

test("names that every object inherits are ordinary", () => {
  const text = '{"__proto__":{"id":9007199254740993}}';
  expect(stringify(parseJson(text))).toBe(text);
  expect(member({}, "constructor")).toBeNull();
});

test("indented text is that of JSON.stringify", () => {
  const value = { a: [1, { b: null }, []], c: {}, d: "\n" };
  expect(stringify(value, "  ")).toBe(JSON.stringify(value, null, 2));
});

test("a reply that is cut anywhere in its rows gives those that are whole", () => {
  const head = '{"columns":[{"name":"rows","type":"text"}],"rows":[';
  const rows = [["a]\\"], [{ rows: [1] }], ['"],[']];
  const text = head + JSON.stringify(rows).slice(1, -1);
  for (let end = head.length; end <= text.length; end++) {
    const whole = rows.filter((_, i) => head.length + JSON.stringify(rows.slice(0, i + 1)).length - 2 <= end);
    expect(JSON.parse(closeAfterLastRow(text.slice(0, end)))).toHaveProperty("rows", whole);
  }
});

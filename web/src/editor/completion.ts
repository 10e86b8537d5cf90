import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import manual from "../../../docs/functions.md?raw";
import { identifier } from "../query/quote";
import type { Description } from "../query/source";

/** The manual is generated from the server's functions, so this list cannot fall behind them. */
const functions = new Map<string, Completion>();
for (const [, usage = "", meaning = ""] of manual.matchAll(/^\| `(.+?)` \| (.+?) \| `/gm)) {
  for (const [, name = "", parameters] of usage.matchAll(/\b([a-z][a-z0-9_]*)(\([^()]*\))/g)) {
    const info = meaning.replace(/\[([^\]]+)\]\([^)]*\)/g, "$1").replaceAll("`", "");
    if (!functions.has(name)) functions.set(name, { label: name, type: "function", detail: parameters, info, apply: `${name}(`, boost: -1 });
  }
}

const keywords = [
  "SELECT", "FROM", "WHERE", "GROUP BY", "ORDER BY", "HAVING", "LIMIT", "OFFSET", "AS", "AND", "OR", "NOT", "IN", "IS NULL", "IS NOT NULL", "BETWEEN",
  "LIKE", "ILIKE", "DISTINCT", "DESC", "JOIN", "LEFT JOIN", "ON", "USING", "WITH", "UNION ALL", "CASE", "WHEN", "THEN", "ELSE", "END", "FILTER", "OVER",
  "PARTITION BY", "INTERVAL", "EXISTS", "EXPLAIN", "ANALYZE", "CREATE", "TABLE", "MATERIALIZED VIEW", "INSERT INTO", "VALUES", "ALTER TABLE",
].map((label): Completion => ({ label, type: "keyword", boost: -2 }));

export interface Schema {
  tables: Description[];
  /** With their prefix, varve. */
  system: string[];
}

/** Offers tables after FROM and JOIN, and elsewhere the fields of the tables that the text names, functions and keywords. */
export function complete(context: CompletionContext, { tables, system }: Schema): CompletionResult | null {
  const word = context.matchBefore(/[\w.]*/);
  const text = context.state.doc.toString();
  const before = text.slice(0, word?.from).replace(/'[^']*'|"[^"]*"|--.*\n/g, " ");
  if (!word || /'|"|--/.test(before) || /^\d/.test(word.text)) return null;
  if (/\b(from|join|into|table)\s+$/i.test(before)) {
    const own = tables.map((table): Completion => ({ label: table.name, type: "class", detail: table.kind, apply: identifier(table.name), boost: 1 }));
    return { from: word.from, options: [...own, ...system.map((label) => ({ label, type: "class" }))] };
  }
  if (word.text === "" && !context.explicit) return null;

  const words = new Set(text.toLowerCase().match(/[\w.-]+/g));
  const named = tables.filter((table) => words.has(table.name.toLowerCase()));
  const fields = new Map((named.length > 0 ? named : tables).flatMap((table) => table.fields.map((field) => [field.name, field.type] as const)));
  const options = [...fields].map(([label, detail]): Completion => ({ label, detail, type: "property", apply: identifier(label), boost: 1 }));
  // What comes before a dot is the start of a field's name, or else a table's alias.
  const prefix = word.text.slice(0, word.text.indexOf(".") + 1);
  if (prefix === "") return { from: word.from, options: [...options, ...functions.values(), ...keywords] };
  return { from: word.from + (options.some((option) => option.label.startsWith(prefix)) ? 0 : prefix.length), options };
}

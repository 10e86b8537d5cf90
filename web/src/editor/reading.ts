const starts = /^[\s(]*(select|with|values|table|explain|show)\b/i;
/** A second statement, a write behind WITH or EXPLAIN, or a function that acts. */
const acts = /;\s*[^\s;]|(?<![a-z_])(insert|delete|update|merge|into|create)(?![a-z_])|_backend|set_config|u&/i;

/**
 * Whether SQL surely only reads; it errs towards no. A link can hold any SQL, so the page runs on its own only what passes this.
 * So does Export, which runs a statement again.
 */
export function onlyReads(sql: string): boolean {
  // These could hide where a string or a comment ends, so with them every word counts.
  const tricky = /\\|\/\*|\$[^\s$]*\$/.test(sql);
  const code = tricky ? sql : sql.replace(/'[^']*'|"[^"]*"|--[^\r\n]*/g, (part) => (part.startsWith('"') ? part : " "));
  return starts.test(code) && !acts.test(code);
}

import { Digits, numberOf, type Json } from "../api/json";
import { useLoad } from "../api/useLoad";
import { counted, long } from "../format";
import { go, usePlace } from "../navigation";
import { grouping, keysOf, spellMeasure } from "../query/measures";
import { rowsOf, type Scope } from "../query/scope";
import { column } from "../query/source";
import { Meter } from "../ui/controls";
import { Export } from "../ui/Export";
import { Panel } from "../ui/Panel";
import { Plain, Value } from "../ui/Value";
import { NoRows } from "./NoRows";
import { isWeighted } from "./timelines";

const maxRows = 500;

/** An integer keeps its digits, and any other number is rounded. */
function Amount({ value }: { value: Json }) {
  if (value instanceof Digits && /^-?\d+$/.test(value.text)) return <>{BigInt(value.text).toLocaleString("en")}</>;
  const number = numberOf(value);
  return number === null ? <Plain value={value} /> : <>{Math.abs(number) >= 100 ? number.toLocaleString("en", { maximumFractionDigits: 2 }) : long(number)}</>;
}

/** The table view: the measures of each group. */
export function Groups({ scope }: { scope: Scope }) {
  const { source } = scope;
  const { groups, measures, sort } = usePlace();
  const order = sort !== 0 && Math.abs(sort) <= groups.length + measures.length ? sort : -(groups.length + 1);
  const load = useLoad([rowsOf(scope), groups, measures, order], async (run) => {
    const [weighted, key] = [await isWeighted(scope, run), groups[Math.abs(order) - 1]];
    // A mixed field is grouped as text, which would put 80 before 9.
    const by = key !== undefined && source.types.get(key) === "mixed" && !weighted ? `min(${column(source, key)})` : Math.abs(order);
    const all = `${grouping(scope, keysOf(source, groups), measures, weighted)}\nORDER BY ${by}${order < 0 ? " DESC NULLS LAST" : ""}`;
    const { rows } = await run(`${all} LIMIT ${maxRows + 1}`);
    return { all, rows: rows.slice(0, maxRows), more: rows.length > maxRows, fields: groups, names: [...groups, ...measures.map(spellMeasure)] };
  });
  const { data } = load;
  const title = data?.fields.length ? (data.more ? `The first ${maxRows} groups` : counted(data.rows.length, "group")) : "Totals";
  return (
    <Panel name="Table" title={title} class="grow" load={load} tools={data && <Export sql={data.all} name={source.name} />}>
      {({ rows, fields, names }) => {
        if (rows.length === 0) return <NoRows scope={scope} />;
        if (fields.length === 0) return <Totals names={names} row={rows[0] ?? []} />;
        const most = names.map((_, c) => Math.max(...rows.map((row) => Math.abs(numberOf(row[c]) ?? 0))));
        return (
          <table class="grid">
            <thead>
              <tr>
                {names.map((name, c) => (
                  <th key={c} class={c < fields.length ? "" : "measure"} aria-sort={Math.abs(order) !== c + 1 ? undefined : order < 0 ? "descending" : "ascending"}>
                    <button onClick={() => go({ sort: Math.abs(order) === c + 1 ? -order : c < fields.length ? c + 1 : -(c + 1) })}>{name}</button>
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map((row, r) => (
                <tr key={r}>
                  {row.map((value, c) => {
                    const field = fields[c];
                    return field === undefined ? (
                      <td key={c} class="measure">
                        <div>
                          <span><Amount value={value} /></span>
                          <Meter share={Math.abs(numberOf(value) ?? 0) / (most[c] || 1)} tone={`series-${c - fields.length}`} />
                        </div>
                      </td>
                    ) : (
                      <td key={c} class="mono"><Value source={source} field={field} value={value} /></td>
                    );
                  })}
                </tr>
              ))}
            </tbody>
          </table>
        );
      }}
    </Panel>
  );
}

function Totals({ names, row }: { names: string[]; row: Json[] }) {
  return (
    <div class="padded">
      <dl class="tiles">
        {names.map((name, i) => (
          <div key={name} class="card">
            <dt class="clip">{name}</dt>
            <dd><Amount value={row[i] ?? null} /></dd>
          </div>
        ))}
      </dl>
      <p class="muted">Choose a field under “Group by” to break these down.</p>
    </div>
  );
}

import { useEffect, useState } from "preact/hooks";
import { numberOf, textOf } from "../api/json";
import { pending, useLoad } from "../api/useLoad";
import { counted, long, percent, severityOf, short } from "../format";
import { go, narrow, usePlace } from "../navigation";
import { rowsOf, type Scope } from "../query/scope";
import { negate } from "../query/search";
import { countOf, groupColumn, isNumeric, isTime, type Field } from "../query/source";
import { IconButton, Meter } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { More } from "../ui/More";
import { Cost } from "../ui/Panel";
import { ShowSql } from "../ui/ShowSql";
import { Loading, Warnings } from "../ui/states";
import { groupBy, Plain, termOf, toggleColumn } from "../ui/Value";

const pageSize = 50;
const topCount = 8;

function glyph(type: string): string {
  if (isNumeric(type)) return "123";
  return isTime(type) ? "time" : ({ text: "abc", boolean: "t/f", jsonb: "{ }", mixed: "mix" }[type] ?? type.slice(0, 4));
}

/** Becomes true once the view has had the server to itself for its first queries. */
function useCalm(started: boolean): boolean {
  const [calm, setCalm] = useState(false);
  useEffect(() => {
    if (!started || calm) return;
    const timer = setInterval(() => setCalm(pending.value === 0), 120);
    return () => clearInterval(timer);
  }, [started, calm]);
  return calm;
}

export function Fields({ scope }: { scope?: Scope }) {
  const [typed, setTyped] = useState("");
  const [toggled, setToggled] = useState<string[]>([]);
  const [shown, setShown] = useState(pageSize);
  const calm = useCalm(scope !== undefined);
  if (!scope) return <aside class="fields"><Loading /></aside>;

  const { source } = scope;
  const usual = [source.level, source.service];
  const matches = source.fields
    .filter(({ name }) => name !== source.time && name.toLowerCase().includes(typed.toLowerCase()))
    .sort((a, b) => Number(usual.includes(b.name)) - Number(usual.includes(a.name)) || a.name.localeCompare(b.name));
  return (
    <aside class="fields" aria-label="Fields">
      <input aria-label="Find a field" placeholder={`Find among ${counted(source.fields.length - Number(source.time !== undefined), "field")}`} value={typed} onInput={(event) => setTyped(event.currentTarget.value)} />
      <ul>
        {matches.slice(0, shown).map((field) => {
          const { name, type } = field;
          const open = usual.includes(name) !== toggled.includes(name);
          return (
            <li key={name} aria-label={name}>
              <button class="field" aria-expanded={open} title={`${name}: ${type}`} onClick={() => setToggled(toggled.includes(name) ? toggled.filter((each) => each !== name) : [...toggled, name])}>
                <Icon name={open ? "down" : "right"} />
                <span class="clip">{name}</span>
                <span class="type">{glyph(type)}</span>
              </button>
              {open && (calm ? <TopValues scope={scope} field={field} /> : <Loading lines={3} />)}
            </li>
          );
        })}
      </ul>
      {matches.length === 0 && <p class="muted">No such field</p>}
      {matches.length > shown && <More key={shown} onReach={() => setShown(shown + pageSize)} />}
    </aside>
  );
}

function TopValues({ scope, field: { name, type } }: { scope: Scope; field: Field }) {
  const { source } = scope;
  const { columns, view } = usePlace();
  const summary = type === "sketch" || type === "hll";
  const sql = `SELECT ${groupColumn(source, name)}, ${countOf(source)}\n${rowsOf(scope)}\nGROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${topCount}`;
  const { data, error, loading, results } = useLoad([sql], async (run) => {
    if (summary) return undefined;
    const { rows } = await run(sql);
    const counts = rows.length < topCount ? rows.map((row) => row[1]) : (await run(`SELECT ${countOf(source)}\n${rowsOf(scope)}`)).rows[0];
    return { rows, total: (counts ?? []).reduce<number>((sum, each) => sum + (numberOf(each) ?? 0), 0) };
  });
  if (summary) return <p class="muted">A {type} has no values to list.</p>;
  if (error) return <p class="problem" role="alert">{error.message}</p>;
  if (!data) return <Loading lines={3} />;
  return (
    <div class="top-values" aria-busy={loading}>
      {data.rows.map(([value = null, weight]) => {
        const [term, count] = [termOf({ source, field: name, value }), numberOf(weight) ?? 0];
        const tone = name === source.level ? severityOf(textOf(value)) : undefined;
        return (
          <div key={term} class="top-value">
            <button title={`Filter to this: ${long(count)} events, ${percent(count / data.total)}`} onClick={() => narrow(term)}>
              <span class="clip"><Plain value={value} most={200} /></span>
              <span class="note">{short(count)}</span>
              <Meter share={count / data.total} tone={tone} />
            </button>
            <IconButton icon="minus" label={`Exclude ${textOf(value).slice(0, 100) || "this"}`} onClick={() => narrow(negate(term))} />
          </div>
        );
      })}
      {data.rows.length === 0 && <p class="muted">No rows</p>}
      <Warnings warnings={results.flatMap((result) => result.warnings)} />
      <div class="field-tools">
        <IconButton icon="group" label={`Group by ${name}`} onClick={() => groupBy(name)} />
        {(view === "events" || view === "tail") && <IconButton icon="column" label={`Show ${name} as a column`} pressed={columns.includes(name)} onClick={() => toggleColumn(name)} />}
        {(isNumeric(type) || type === "mixed") && <IconButton icon="bars" label={`Distribution of ${name}`} onClick={() => go({ view: "distribution", field: name })} />}
        <span class="spacer" />
        <ShowSql statements={[sql]} heading={<Cost results={results} />} />
      </div>
    </div>
  );
}

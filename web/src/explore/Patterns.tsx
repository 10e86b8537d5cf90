import { numberOf, stringify, textOf } from "../api/json";
import { useLoad, type Run } from "../api/useLoad";
import { Sparkline } from "../chart/Sparkline";
import { clock, counted, date, long, percent, severityOf } from "../format";
import { go, narrow, usePlace } from "../navigation";
import { literal } from "../query/quote";
import { bucket, rowsOf, type Scope } from "../query/scope";
import { negate, spellField } from "../query/search";
import { column, countOf, timeColumn } from "../query/source";
import { gridOf, millisOf, second, type Grid } from "../query/time";
import { IconButton, Segments } from "../ui/controls";
import { Panel } from "../ui/Panel";
import { Empty } from "../ui/states";
import { shorten } from "../ui/Value";
import { FieldChoice } from "./FieldChoice";
import { NoRows } from "./NoRows";
import { fieldOptions } from "./QueryBar";
import { slotOf } from "./timelines";

const maxPatterns = 100;
/** Longer patterns get no trend, which keeps its query within the limit on SQL. */
const maxTrended = 2000;

export function patternTerm(field: string, pattern: string): string {
  return `${spellField(field)}~${JSON.stringify(pattern)}`;
}

export function Pattern({ text }: { text: string }) {
  return <>{shorten(text, 600).split(/(<\*>)/).map((part, i) => (i % 2 === 1 ? <span key={i} class="slot">*</span> : part))}</>;
}

async function loadPatterns(whole: Scope, field: string, grid: Grid | undefined, rare: boolean, run: Run) {
  const { source } = whole;
  const scope = { ...whole, conditions: [...whole.conditions, `${column(source, field)} IS NOT NULL`] };
  const [pattern, count] = [`pattern(${column(source, field)})`, countOf(source)];
  const keys = `${pattern}, ${source.level === undefined ? "NULL" : column(source, source.level)} AS level`;
  const first = grid ? `min(${timeColumn(source)})` : "NULL";
  const { rows } = await run(
    `SELECT ${keys}, ${count} AS events, ${first} AS first, sum(${count}) OVER () AS all_events, count(*) OVER () AS patterns\n` +
      `${rowsOf(scope)}\nGROUP BY 1, 2 ORDER BY 3${rare ? "" : " DESC"}, 1 LIMIT ${maxPatterns}`,
  );
  const patterns = rows.map(([text, level = null, events, since]) => ({
    key: stringify([text ?? null, level]),
    text: textOf(text),
    level: textOf(level),
    events: numberOf(events) ?? 0,
    first: millisOf(textOf(since)),
    trend: new Array<number>(grid?.count ?? 0).fill(0),
  }));
  const texts = [...new Set(patterns.map((each) => each.text))].filter((text) => text.length <= maxTrended);
  if (grid && texts.length > 0) {
    const byKey = new Map(patterns.map((each) => [each.key, each.trend]));
    const trends = await run(`SELECT ${keys}, ${bucket(source, grid)} AS time, ${count}\n${rowsOf(scope, `${pattern} IN (${texts.map(literal).join(", ")})`)}\nGROUP BY 1, 2, 3`);
    for (const row of trends.rows) {
      const trend = byKey.get(stringify(row.slice(0, 2)));
      if (trend) trend[slotOf(grid, row[2])] = numberOf(row[3]) ?? 0;
    }
  }
  return { field, patterns, events: numberOf(rows[0]?.[4]) ?? 0, count: numberOf(rows[0]?.[5]) ?? 0 };
}

export function Patterns({ scope }: { scope: Scope }) {
  const state = usePlace();
  const options = fieldOptions(scope.source, (type) => type === "text" || type === "mixed");
  const field = state.field || (scope.source.message ?? options[0]?.name);
  if (field === undefined) return <Empty icon="pattern" title={`${scope.source.name} has no text`}><p>Patterns are found in a text field, such as a message.</p></Empty>;
  return <OfField scope={scope} field={field} options={options} />;
}

function OfField({ scope, field, options }: { scope: Scope; field: string; options: { name: string; note: string }[] }) {
  const { utc, sort } = usePlace();
  const rare = sort > 0;
  const grid = scope.range && gridOf(scope.range, 48, utc);
  const load = useLoad([rowsOf(scope), field, grid, rare], (run) => loadPatterns(scope, field, grid, rare, run));
  const { data } = load;
  const tools = (
    <>
      <FieldChoice field={field} options={options} />
      <Segments label="Order" value={rare} options={[[false, "Commonest"], [true, "Rarest"]]} onChange={(value) => go({ sort: Number(value) })} />
      {data && data.count > maxPatterns && <span class="muted">{maxPatterns} are shown</span>}
    </>
  );
  const hasLevel = scope.source.level !== undefined;
  return (
    <Panel name="Patterns" title={data ? `${counted(data.count, "pattern")} in` : "Patterns in"} class="grow" load={load} tools={tools} lines={14}>
      {({ patterns, events, field: of }) =>
        patterns.length === 0 ? (
          <NoRows scope={scope} />
        ) : (
          <table class="grid patterns">
            <thead>
              <tr>
                <th class="number">Events</th>
                <th class="number">Share</th>
                {grid && <th>Trend</th>}
                {hasLevel && <th>Level</th>}
                <th class="rest">Pattern</th>
                {grid && <th>First in range</th>}
                <th aria-label="Exclude" />
              </tr>
            </thead>
            <tbody>
              {patterns.map(({ key, text, level, events: count, first, trend }) => (
                <tr key={key}>
                  <td class="number">{long(count)}</td>
                  <td class="number muted">{percent(count / events)}</td>
                  {grid && <td><Sparkline values={trend} tone={severityOf(level) ?? "info"} /></td>}
                  {hasLevel && <td>{level && <span class={`level ${severityOf(level) ?? ""}`}>{shorten(level, 20)}</span>}</td>}
                  <td class="rest mono">
                    <button class="value" title="Show these events" onClick={() => narrow(patternTerm(of, text), { view: "events" })}><Pattern text={text} /></button>
                  </td>
                  {grid && <td class="muted">{date(first, utc)}, {clock(first, utc, second)}</td>}
                  <td class="tight"><IconButton icon="minus" label="Exclude this pattern" onClick={() => narrow(negate(patternTerm(of, text)))} /></td>
                </tr>
              ))}
            </tbody>
          </table>
        )
      }
    </Panel>
  );
}

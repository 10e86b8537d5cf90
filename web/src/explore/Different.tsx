import { member, numberOf } from "../api/json";
import { useLoad, type Run } from "../api/useLoad";
import { long, percent, short } from "../format";
import { go, narrow, usePlace } from "../navigation";
import { conditionsOf, not } from "../query/condition";
import { rank, type Difference, type Sampled, type Trait } from "../query/difference";
import { eventColumns, rowsOf, within, type Scope } from "../query/scope";
import { negate, spellField } from "../query/search";
import { column, countOf, type Source } from "../query/source";
import type { Selection } from "../state";
import { IconButton, Meter, Swatch } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import { Panel } from "../ui/Panel";
import { Empty } from "../ui/states";
import { Plain, termOf } from "../ui/Value";
import { fieldsIn } from "./event";
import { Pattern, patternTerm } from "./Patterns";
import { spellSelection, termsOf, zoomTo } from "./selection";

const sampleSize = 2500;
const maxFields = 24;

/** Draws about sampleSize rows at random, with each message turned into its pattern. */
async function sample(scope: Scope, condition: string, run: Run): Promise<{ events: number; rows: Sampled[] }> {
  const { source } = scope;
  const [stored, events] = ((await run(`SELECT count(*), ${countOf(source)}\n${rowsOf(scope, condition)}`)).rows[0] ?? []).map(numberOf);
  if (!stored) return { events: 0, rows: [] };
  const draw = stored > sampleSize ? [`random() < ${(sampleSize / stored).toPrecision(3)}`] : [];
  const pattern = source.message === undefined ? "NULL" : `pattern(${column(source, source.message)})`;
  const result = await run(`SELECT ${eventColumns(source)}, ${pattern}\n${rowsOf(scope, condition, ...draw)}\nLIMIT ${2 * sampleSize}`);
  const rows = fieldsIn(source, result, 1).map((fields, i) => ({
    event: source.message === undefined ? fields : { ...fields, [source.message]: result.rows[i]?.at(-1) ?? null },
    weight: numberOf(member(fields, "_weight")) ?? 1,
  }));
  return { events: events ?? 0, rows };
}

export function Different({ scope, selection }: { scope: Scope; selection: Selection }) {
  const { source } = scope;
  const { utc } = usePlace();
  const load = useLoad([rowsOf(scope), selection], async (run) => {
    const band = conditionsOf(source, termsOf(selection).join(" "));
    const selected = [...(selection.range ? [within(source, selection.range)] : []), ...band].join(" AND ");
    // Rows without the banded field are not on the chart, and so are not of the rest.
    const present = selection.band ? [`${column(source, selection.band.field)} IS NOT NULL`] : [];
    const charted = { ...scope, conditions: [...scope.conditions, ...present] };
    const [inside, outside] = await Promise.all([sample(charted, selected, run), sample(charted, not(selected), run)]);
    const skip = [source.time, selection.band?.field, "_weight", "_sampled"].filter((name) => name !== undefined);
    return { inside, outside, differences: rank(inside.rows, outside.rows, skip).slice(0, maxFields) };
  });
  const close = () => go({ selection: null });
  useKeys({ Escape: close });
  const tools = (
    <>
      <span class="chip">
        <span class="clip">{spellSelection(selection, utc)}</span>
        <IconButton icon="close" label="Clear the selection" onClick={close} />
      </span>
      <button class="quiet" onClick={() => zoomTo(selection, "events")}>
        <Icon name="list" />
        Show these events
      </button>
    </>
  );
  return (
    <Panel name="What is different here?" class="grow" load={load} tools={tools}>
      {({ inside, outside, differences }) => {
        if (inside.rows.length === 0) return <Empty icon="different" title="The selection has no events"><p>Select a part of the chart that has some.</p></Empty>;
        if (outside.rows.length === 0) return <Empty icon="different" title="There is nothing to compare with"><p>The selection holds every event. Select less, or zoom out.</p></Empty>;
        if (differences.length === 0) return <Empty icon="different" title="Nothing stands out"><p>No value is commoner in the selection than chance explains.</p></Empty>;
        const drawn = ({ rows, events }: typeof inside) => `${short(events)} events${rows.length < events ? `, ${long(rows.length)} sampled` : ""}`;
        return (
          <div class="differences">
            <div class="keys">
              <span class="key"><Swatch tone="inside" /><b>Selection</b>{drawn(inside)}</span>
              <span class="key"><Swatch tone="outside" /><b>The rest</b>{drawn(outside)}</span>
            </div>
            <ol>{differences.map((each, i) => <Card key={each.field} source={source} difference={each} place={i + 1} />)}</ol>
          </div>
        );
      }}
    </Panel>
  );
}

function traitTerm(source: Source, field: string, trait: Trait): string {
  if ("bound" in trait) return `${spellField(field)}${trait.sign}${trait.bound}`;
  return field === source.message && typeof trait.value === "string" ? patternTerm(field, trait.value) : termOf({ source, field, value: trait.value });
}

function Card({ source, difference: { field, findings }, place }: { source: Source; difference: Difference; place: number }) {
  const { selection } = usePlace();
  return (
    <li class={field === source.message ? "card wide" : "card"} aria-label={field}>
      <h3><span class="place">{place}</span><span class="clip">{field}</span></h3>
      {findings.map(({ trait, inside, outside, score }) => {
        const term = traitTerm(source, field, trait);
        const isPattern = "value" in trait && field === source.message && typeof trait.value === "string";
        return (
          <div key={term} class={score > 0 ? "finding telling" : "finding"}>
            <button title={`Filter to ${term.slice(0, 300)}`} onClick={() => narrow(term)}>
              <span class="clip">
                {"bound" in trait ? `${trait.sign === "<" ? "<" : "≥"} ${long(trait.bound)}` : isPattern ? <Pattern text={trait.value as string} /> : <Plain value={trait.value} most={200} />}
              </span>
              <span class="shares">
                <Meter share={inside} tone="inside" /><span>{percent(inside)}</span>
                <Meter share={outside} tone="outside" /><span>{percent(outside)}</span>
              </span>
            </button>
            <IconButton icon="minus" label={`Exclude ${term.slice(0, 100)}, and compare again`} onClick={() => narrow(negate(term), { selection })} />
          </div>
        );
      })}
    </li>
  );
}

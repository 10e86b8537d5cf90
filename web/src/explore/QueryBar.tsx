import { useState } from "preact/hooks";
import type { Table } from "../api/tables";
import { refresh } from "../api/useLoad";
import { short } from "../format";
import { go, usePlace } from "../navigation";
import { count, functions, spellMeasure, type Measure } from "../query/measures";
import type { Scope } from "../query/scope";
import { isNumeric, type Source } from "../query/source";
import { maxGroups, maxMeasures, views, type View } from "../state";
import { IconButton, Link, Segments } from "../ui/controls";
import { Icon, type IconName } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import { Dropdown, Item, Picker } from "../ui/Popover";
import { RangePicker } from "./RangePicker";
import { RefreshChoice } from "./RefreshChoice";
import { SearchBox } from "./SearchBox";

const tabs: Record<View, [string, IconName]> = {
  events: ["Events", "list"],
  series: ["Time series", "line"],
  table: ["Table", "table"],
  distribution: ["Distribution", "bars"],
  patterns: ["Patterns", "pattern"],
  tail: ["Live tail", "live"],
};

export function fieldOptions(source: Source, fits: (type: string) => boolean = () => true) {
  return source.fields
    .filter(({ name, type }) => name !== source.time && fits(type))
    .map(({ name, type }) => ({ name, note: type }))
    .sort((a, b) => a.name.localeCompare(b.name));
}

export function QueryBar({ tables, source, scope, problem }: { tables: Table[]; source?: Source; scope?: Scope; problem: string }) {
  const state = usePlace();
  const { table, view } = state;
  useKeys({ r: refresh, ...Object.fromEntries(views.map((each, i) => [String(i + 1), () => go({ view: each })])) });
  const options = tables.map(({ name, kind, rows }) => ({ name, note: kind === "view" ? kind : `${short(rows)} rows` }));
  const measured = view === "series" || view === "table";
  return (
    <div class="query-bar">
      <div class="row">
        <Dropdown label={`Table: ${table}`} class="table-choice" face={<><Icon name="table" /><b class="clip">{table}</b><Icon name="down" /></>}>
          {(close) => (
            <Picker
              what="table"
              options={options}
              chosen={table}
              onPick={(name) => {
                close();
                // A range that the user has fixed is kept, to see the same moment in another table.
                go({ table: name, ...(state.to === "now" && name !== table && { from: "", to: "" }) });
              }}
            />
          )}
        </Dropdown>
        <SearchBox scope={scope} invalid={problem !== ""} />
        {scope?.range && view !== "tail" && <RangePicker range={scope.range} />}
        <RefreshChoice moving={scope?.range !== undefined && state.to === "now" && view !== "tail"} />
      </div>
      <div class="row second">
        <nav class="tabs" aria-label="Views">
          {views.map((each) => (
            <Link key={each} to={{ view: each }} current={each === view}>
              <Icon name={tabs[each][1]} />
              {tabs[each][0]}
            </Link>
          ))}
        </nav>
        <span class="spacer" />
        {source && (measured || view === "events") && <GroupChoice source={source} />}
        {source && (measured || view === "events") && <MeasureChoice source={source} />}
      </div>
    </div>
  );
}

function Chip({ text, onRemove }: { text: string; onRemove?: () => void }) {
  return (
    <span class="chip">
      <span class="clip">{text}</span>
      {onRemove && <IconButton icon="close" label={`Remove ${text}`} onClick={onRemove} />}
    </span>
  );
}

function GroupChoice({ source }: { source: Source }) {
  const { groups } = usePlace();
  const options = fieldOptions(source, (type) => type !== "sketch" && type !== "hll").filter(({ name }) => !groups.includes(name));
  return (
    <div class="chips">
      <span class="muted">Group by</span>
      {groups.map((field) => <Chip key={field} text={field} onRemove={() => go({ groups: groups.filter((each) => each !== field) })} />)}
      {groups.length < maxGroups && (
        <Dropdown label="Add a field to group by" class="add" face={<Icon name="plus" />}>
          {(close) => (
            <Picker
              what="field"
              options={options}
              onPick={(field) => {
                close();
                go({ groups: [...groups, field] });
              }}
            />
          )}
        </Dropdown>
      )}
    </div>
  );
}

function MeasureChoice({ source }: { source: Source }) {
  const { measures, view } = usePlace();
  const add = (measure: Measure) => {
    const others = measures.filter((each) => spellMeasure(each) !== spellMeasure(measure));
    go({ measures: [...others, measure], view: view === "events" ? (source.time === undefined ? "table" : "series") : view });
  };
  const remove = (measure: Measure) => go({ measures: measures.length > 1 ? measures.filter((each) => each !== measure) : [count] });
  const shown = view === "events" ? [count] : measures;
  return (
    <div class="chips">
      <span class="muted">Measure</span>
      {shown.map((each) => <Chip key={spellMeasure(each)} text={spellMeasure(each)} onRemove={shown.length > 1 || each.fn !== "count" ? () => remove(each) : undefined} />)}
      {measures.length < maxMeasures && (
        <Dropdown label="Add a measure" class="add" face={<Icon name="plus" />}>
          {(close) => (
            <NewMeasure
              source={source}
              onPick={(measure) => {
                close();
                add(measure);
              }}
            />
          )}
        </Dropdown>
      )}
    </div>
  );
}

function NewMeasure({ source, onPick }: { source: Source; onPick: (measure: Measure) => void }) {
  const [fn, setFn] = useState<Measure["fn"]>("avg");
  const fits = (type: string) => (type === "sketch" ? fn.startsWith("p") : fn === "distinct" || isNumeric(type) || type === "mixed");
  return (
    <div class="new-measure">
      <Segments label="Function" value={fn} onChange={setFn} options={functions.slice(1).map((each) => [each, each])} />
      <Picker what="field" options={fieldOptions(source, fits)} onPick={(field) => onPick({ fn, field })} />
      <hr />
      <Item onClick={() => onPick(count)} note="needs no field">count</Item>
    </div>
  );
}

import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { member, numberOf, textOf, type Json } from "../api/json";
import { clock, date, long, severityOf } from "../format";
import { amend, current, go, usePlace } from "../navigation";
import type { Source } from "../query/source";
import { IconButton } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import { Plain, shorten, toggleColumn, Value } from "../ui/Value";
import type { Event } from "./event";

/** The characters of a message and its fields that a wide screen has room for. */
const lineLength = 240;
const maxPairs = 10;

export function Highlighted({ text, pattern }: { text: string; pattern?: RegExp | null }) {
  return <>{pattern ? text.split(pattern).map((part, i) => (i % 2 === 1 ? <mark key={i}>{part}</mark> : part)) : text}</>;
}

/** Moving from one open event to the next is not a step for the back button. */
function open(key: string): void {
  (current.value.event && key ? amend : go)({ event: key });
}

export function WrapChoice() {
  const { wrap } = usePlace();
  return (
    <button class="quiet" aria-pressed={wrap} title="Show long messages on several lines" onClick={() => amend({ wrap: !wrap })}>
      <Icon name="wrap" />
      Wrap
    </button>
  );
}

interface Props {
  source: Source;
  events: Event[];
  highlight?: RegExp | null;
  /** For a list that is only read: the event to mark, which is also scrolled to. */
  marked?: string;
  /** Takes the place of opening the event. */
  onPick?: (event: Event) => void;
  /** What ends the list. */
  children?: ComponentChildren;
}

export function EventList({ source, events, highlight, marked, onPick, children }: Props) {
  const state = usePlace();
  const own = marked === undefined;
  const selected = marked ?? state.event;
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => list.current?.querySelector('[aria-selected="true"]')?.scrollIntoView({ block: own ? "nearest" : "center" }), [selected, own]);
  const step = (by: number) => {
    // Equal events share a key, so a step down starts from the last of them.
    const next = events[(by > 0 ? events.findLastIndex((event) => event.key === selected) : events.findIndex((event) => event.key === selected)) + by];
    if (next) open(next.key);
  };
  useKeys(own ? { j: () => step(1), k: () => step(-1) } : {});

  const chosen = state.page === "explore" ? state.columns : [];
  const usual = source.message === undefined && source.kind !== "events" ? source.fields.slice(0, 12).map((field) => field.name) : [source.level, source.service, source.hasSpans ? "duration_ms" : undefined];
  const names = JSON.stringify([...new Set([...usual, ...chosen])].filter((name) => name !== undefined && name !== source.time));
  const columns = useMemo(() => JSON.parse(names) as string[], [names]);
  const widths = columns.map((name) => {
    const longest = Math.max(name.length + (chosen.includes(name) ? 3 : 0), ...events.slice(0, 200).map((event) => textOf(member(event.fields, name)).length));
    return `${Math.min(longest, 36) + 2.5}ch`;
  });
  const otherYear = events[0] && date(events[0].millis, state.utc).length > 6;
  const template = [source.time === undefined ? "" : otherYear ? "27ch" : "22ch", ...widths, "minmax(24ch, 1fr)"].join(" ");
  const repeats = new Map<string, number>();
  return (
    <div ref={list} class={state.wrap ? "events wrapped" : "events"} role="grid" style={{ "--columns": template }}>
      <div class="event head" role="row">
        {source.time !== undefined && <span role="columnheader">time</span>}
        {columns.map((name) => (
          <span key={name} role="columnheader">
            <span class="clip">{name}</span>
            {own && chosen.includes(name) && <IconButton icon="close" label={`Remove the column ${name}`} onClick={() => toggleColumn(name)} />}
          </span>
        ))}
        <span role="columnheader">{source.message ?? (source.kind === "events" ? "fields" : "")}</span>
      </div>
      {events.map((event) => {
        const repeat = repeats.get(event.key) ?? 0;
        repeats.set(event.key, repeat + 1);
        return <Row key={`${event.key}:${repeat}`} {...{ source, event, columns, highlight, onPick, own }} utc={state.utc} selected={event.key === selected} />;
      })}
      {children}
    </div>
  );
}

type RowProps = Pick<Props, "source" | "highlight" | "onPick"> & { event: Event; columns: string[]; own: boolean; utc: boolean; selected: boolean };

function Row({ source, event, columns, highlight, onPick, own, utc, selected }: RowProps) {
  // Thousands of rows are listed, and a change of the page's state touches two of them.
  return useMemo(() => {
    const { fields } = event;
    const severity = severityOf(textOf(member(fields, source.level))) ?? "";
    const [weight, rule] = [numberOf(member(fields, "_weight")) ?? 1, textOf(member(fields, "_rule"))];
    const pick = () => (onPick ? onPick(event) : own && open(selected ? "" : event.key));
    const cell = (name: string, value: Json) => {
      const text = value === "" ? <Plain value={value} /> : <Highlighted text={shorten(textOf(value), 200)} pattern={highlight} />;
      const style = name === source.level ? `level ${severity}` : "";
      return value === null ? null : own ? <Value source={source} field={name} value={value} class={style}>{text}</Value> : <span class={style}>{text}</span>;
    };
    const others = Object.entries(fields).filter(([name]) => ![source.time, source.message, "_weight", "_rule", ...columns].includes(name));
    // A field that the search has found comes first, so that it is in sight. Then come the outermost, which say most about an event.
    others.sort(([a], [b]) => a.split(".").length - b.split(".").length);
    const found = ([, value]: [string, Json]) => Number(highlight ? shorten(textOf(value)).search(highlight) >= 0 : false);
    const matched = others.filter(found);
    const message = shorten(textOf(member(fields, source.message)));
    // Fields that lie beyond the end of the line would only cost time.
    let room = lineLength - message.length;
    const pairs = [...matched, ...others.filter((each) => !matched.includes(each) && each[0] !== source.trace && each[0] !== source.span)].filter(([name, value], i) => {
      const fits = room > 0 || i < matched.length;
      room -= name.length + textOf(value).length + 2;
      return fits;
    });
    return (
      <div
        class={`event ${severity}`}
        role="row"
        tabIndex={0}
        aria-selected={selected}
        onClick={() => getSelection()?.isCollapsed !== false && pick()}
        onKeyDown={(key) => key.key === "Enter" && key.target === key.currentTarget && pick()}
      >
        {source.time !== undefined && (
          <span role="gridcell" class="muted">
            {event.time && `${date(event.millis, utc)} ${clock(event.millis, utc)}`}
          </span>
        )}
        {columns.map((name) => <span key={name} role="gridcell">{cell(name, member(fields, name))}</span>)}
        <span role="gridcell">
          {rule && <span class="badge" title="This event was kept out of the table">excluded: {rule}</span>}
          {weight !== 1 && <span class="badge" title={`This row was sampled, and stands for ${long(weight)} events`}>×{long(weight)}</span>}
          {message && <span class="message"><Highlighted text={message} pattern={highlight} /></span>}
          {pairs.slice(0, maxPairs).map(([name, value]) => (
            <span key={name} class={message ? "pair faint" : "pair"}>
              <i>{`${shorten(name, 100)}=`}</i>
              <Highlighted text={shorten(textOf(value), 200)} pattern={highlight} />
            </span>
          ))}
        </span>
      </div>
    );
  }, [source, event, columns, highlight, onPick, own, utc, selected]);
}

import type { ComponentChildren } from "preact";
import { textOf, type Json } from "../api/json";
import { current, go, narrow } from "../navigation";
import { negate, termFor } from "../query/search";
import type { Source } from "../query/source";
import { maxColumns, maxGroups } from "../state";
import { Store, useStore } from "../store";
import { copy } from "./controls";
import { Item, Popover } from "./Popover";

/** Longer text is cut short in lists. An event's JSON has it whole. */
const maxShown = 2000;
/** A longer value makes too long a URL. */
const maxFiltered = 4000;

export function shorten(text: string, most = maxShown): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

/** Shows a value, also one that has no text. */
export function Plain({ value, most }: { value: Json; most?: number }) {
  return value === null || value === "" ? <i class="muted">{value === null ? "none" : "empty"}</i> : <>{shorten(textOf(value), most)}</>;
}

interface Subject {
  source: Source;
  field: string;
  value: Json;
}

export function termOf({ source, field, value }: Subject): string {
  return termFor(field, value, field === source.message || source.types.get(field) === "jsonb");
}

const opened = new Store<(Subject & { anchor: HTMLElement }) | null>(null);

/** A value that offers, when it is clicked, to filter by it. */
export function Value({ class: style = "", children, ...subject }: Subject & { class?: string; children?: ComponentChildren }) {
  const open = (event: MouseEvent & { currentTarget: HTMLElement }) => {
    event.stopPropagation();
    if (getSelection()?.isCollapsed === false && event.detail > 0) return; // the user is marking text
    opened.set(opened.value?.anchor === event.currentTarget ? null : { ...subject, anchor: event.currentTarget });
  };
  return (
    <button class={`value ${style}`} aria-haspopup="dialog" onClick={open}>
      {children ?? <Plain value={subject.value} />}
    </button>
  );
}

export function toggleColumn(field: string): void {
  const { columns } = current.value;
  go({ columns: columns.includes(field) ? columns.filter((each) => each !== field) : [...columns, field].slice(-maxColumns) });
}

export function groupBy(field: string): void {
  const { groups, view } = current.value;
  go({ groups: [...new Set([...groups, field])].slice(-maxGroups), view: view === "events" || view === "table" ? view : "series" });
}

export function ValueMenu() {
  const subject = useStore(opened);
  if (!subject) return null;
  const { source, field, value, anchor } = subject;
  const close = () => opened.set(null);
  const act = (action: () => void) => () => {
    close();
    action();
  };
  const isHere = current.value.page === "explore" && current.value.table === source.name;
  const filter = (term: string) => act(() => (isHere ? narrow(term) : go({ page: "explore", view: "events", table: source.name, search: term })));
  return (
    <Popover anchor={anchor} label="Value" onClose={close}>
      <p class="subject clip">
        <span class="muted">{field}</span> <Plain value={value} most={200} />
      </p>
      {textOf(value).length <= maxFiltered && source.types.get(field) !== "sketch" && (
        <>
          <Item icon="plus" onClick={filter(termOf(subject))}>Filter to this</Item>
          <Item icon="minus" onClick={filter(negate(termOf(subject)))}>Exclude this</Item>
        </>
      )}
      {isHere && <Item icon="group" onClick={act(() => groupBy(field))}>Group by this field</Item>}
      {isHere && current.value.view === "events" && (
        <Item icon="column" onClick={act(() => toggleColumn(field))}>{current.value.columns.includes(field) ? "Remove the column" : "Show as a column"}</Item>
      )}
      <Item icon="copy" onClick={act(() => void copy(textOf(value)))}>Copy the value</Item>
    </Popover>
  );
}

import type { Block } from "../chart/Brush";
import { period } from "../format";
import { current, go, usePlace } from "../navigation";
import { addTerm, spellField } from "../query/search";
import { spellRange, type Range } from "../query/time";
import type { Selection } from "../state";
import { Item } from "../ui/Popover";

export function rangeAt(edges: number[], { x0, x1 }: Block): Range {
  return { from: edges[x0] ?? 0, to: edges[x1] ?? 0 };
}

/** Marks the selected time on a chart of one row. */
export function markOf(selection: Selection | null): Block | undefined {
  return selection?.range && { x0: selection.range.from, x1: selection.range.to, y0: 0, y1: 1 };
}

/** The search terms for a band of values. */
export function termsOf({ band }: Selection): string[] {
  if (!band) return [];
  const field = spellField(band.field);
  const terms = [...(band.low === undefined ? [] : [`${field}>=${band.low}`]), ...(band.high === undefined ? [] : [`${field}<${band.high}`])];
  return terms.length > 0 ? terms : [`${field}:*`];
}

export function spellSelection(selection: Selection, utc: boolean): string {
  return [selection.range && period(selection.range, utc), termsOf(selection).join(" ")].filter(Boolean).join(", ");
}

/** Makes the selection the whole of the view. */
export function zoomTo(selection: Selection, view = current.value.view): void {
  go({ ...(selection.range && spellRange(selection.range)), search: termsOf(selection).reduce(addTerm, current.value.search), view, selection: null });
}

export function SelectionMenu({ selection }: { selection: Selection }) {
  const { utc, view } = usePlace();
  return (
    <>
      <p class="subject muted">{spellSelection(selection, utc)}</p>
      <Item icon="different" onClick={() => go({ selection, event: "" })}>What is different here?</Item>
      <Item icon="zoomIn" onClick={() => zoomTo(selection)}>Zoom in</Item>
      {view !== "events" && <Item icon="list" onClick={() => zoomTo(selection, "events")}>Show these events</Item>}
    </>
  );
}

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Popover } from "../ui/Popover";

export interface Cell {
  x: number;
  /** Counted from the bottom. */
  y: number;
}

/** The cells from one corner up to, but without, the other. */
export interface Block {
  x0: number;
  x1: number;
  y0: number;
  y1: number;
}

export interface BrushProps {
  label: string;
  /** Where the columns begin and end, in any unit. */
  edges: number[];
  rows?: number;
  tip: (cell: Cell) => ComponentChildren;
  /** A selection that was made earlier, in the unit of edges and in rows. */
  marked?: Block;
  /** Gives what can be done with a selection. */
  menu?: (block: Block) => ComponentChildren;
  /** Takes a selection of several cells at once, in place of the menu, unless Shift was held with the mouse. */
  onDrag?: (block: Block) => void;
}

function blockOf(a: Cell, b: Cell): Block {
  return { x0: Math.min(a.x, b.x), x1: Math.max(a.x, b.x) + 1, y0: Math.min(a.y, b.y), y1: Math.max(a.y, b.y) + 1 };
}

const limit = (n: number, most: number) => Math.min(Math.max(n, 0), most);

/** Lies over a chart, and lets the pointer or the keyboard inspect and select its cells. */
export function Brush({ label, edges, rows = 1, tip, marked, menu, onDrag }: BrushProps) {
  const [cursor, setCursor] = useState<Cell | null>(null);
  const [start, setStart] = useState<Cell | null>(null);
  const [chosen, setChosen] = useState<Block | null>(null);
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const surface = useRef<HTMLDivElement>(null);
  const [first, last, columns] = [edges[0] ?? 0, edges.at(-1) ?? 1, edges.length - 1];
  const { x0, x1, y0, y1 } = marked ?? {};
  useLayoutEffect(() => setChosen(null), [first, last, rows, x0, x1, y0, y1]);

  const cellAt = ({ clientX, clientY, currentTarget }: PointerEvent & { currentTarget: HTMLElement }): Cell => {
    const { left, bottom, width, height } = currentTarget.getBoundingClientRect();
    const x = first + ((clientX - left) / width) * (last - first);
    return { x: limit(edges.findLastIndex((edge) => edge <= x), columns - 1), y: limit(Math.floor(((bottom - clientY) / height) * rows), rows - 1) };
  };
  const finish = (block: Block, wantsMenu: boolean) => {
    setStart(null);
    if (onDrag && !wantsMenu && block.x1 - block.x0 > 1) onDrag(block);
    else if (menu) setChosen(block);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1], PageUp: [-10, 0], PageDown: [10, 0] }[event.key] ?? [];
    const from = cursor ?? { x: columns - 1, y: 0 };
    if (dx !== undefined && dy !== undefined) {
      setStart(event.shiftKey ? (start ?? from) : null);
      setCursor({ x: limit(from.x + dx, columns - 1), y: limit(from.y + dy, rows - 1) });
    } else if (event.key === "Enter" && cursor) finish(blockOf(start ?? cursor, cursor), true);
    else return;
    event.preventDefault();
  };

  const across = (x: number) => 100 * limit((x - first) / (last - first), 1);
  const boxOf = (block: Block) => ({
    left: `${across(block.x0)}%`,
    width: `${across(block.x1) - across(block.x0)}%`,
    bottom: `${(100 * block.y0) / rows}%`,
    height: `${(100 * (block.y1 - block.y0)) / rows}%`,
  });
  const cells = (block: Block) => boxOf({ ...block, x0: edges[block.x0] ?? first, x1: edges[block.x1] ?? last });
  const tipAt = across(edges[cursor?.x ?? 0] ?? first);
  const hovering = cursor && cursor.x < columns && !chosen;
  return (
    <>
      <div
        ref={surface}
        class={menu ? "brush selects" : "brush"}
        role="application"
        aria-label={label}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onBlur={() => setCursor(null)}
        onPointerMove={(event) => setCursor(cellAt(event))}
        onPointerLeave={() => setCursor(null)}
        onPointerCancel={() => setStart(null)}
        onPointerDown={(event) => {
          if (event.button !== 0 || !menu) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          setCursor(cellAt(event));
          setStart(cellAt(event));
        }}
        onPointerUp={(event) => start && finish(blockOf(start, cellAt(event)), event.shiftKey)}
      >
        {marked && <div class="selection" style={boxOf(marked)} />}
        {hovering && <div class={start ? "selection" : "hover"} style={cells(blockOf(start ?? cursor, cursor))} />}
        {chosen && <div ref={setAnchor} class="selection" style={cells(chosen)} />}
        {hovering && (
          <div class="tip" role="status" style={tipAt > 60 ? { right: `calc(${100 - tipAt}% + 12px)` } : { left: `calc(${across(edges[cursor.x + 1] ?? last)}% + 12px)` }}>
            {tip(cursor)}
          </div>
        )}
      </div>
      {chosen && anchor && (
        <Popover
          anchor={anchor}
          label="Selection"
          onClose={() => {
            setChosen(null);
            if (document.activeElement?.closest(".popover")) surface.current?.focus();
          }}
        >
          <div onClick={() => setChosen(null)}>{menu?.(chosen)}</div>
        </Popover>
      )}
    </>
  );
}

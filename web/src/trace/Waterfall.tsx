import { useEffect, useRef, useState } from "preact/hooks";
import { duration, seriesColor } from "../format";
import { amend, usePlace } from "../navigation";
import { Swatch } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import type { Span, Tree } from "./tree";

/** A log line, as a dot on its span. */
export interface Mark {
  span: string;
  at: number;
  tone: string;
  text: string;
}

const maxIndent = 16;

export function Waterfall({ tree, marks }: { tree: Tree; marks: Mark[] }) {
  const { span: selected } = usePlace();
  const [folded, setFolded] = useState<string[]>([]);
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => ref.current?.querySelector('[aria-selected="true"]')?.scrollIntoView({ block: "nearest" }), [selected]);

  const shown: Span[] = [];
  for (let i = 0, span = tree.spans[0]; span; span = tree.spans[(i += folded.includes(span.id) ? 1 + span.descendants : 1)]) shown.push(span);
  const step = (by: number) => {
    const next = shown[shown.findIndex((span) => span.id === selected) + by];
    if (next) amend({ span: next.id });
  };
  useKeys({ j: () => step(1), k: () => step(-1) });

  const services = [...new Set(tree.spans.map((span) => span.service))];
  const share = (millis: number) => Math.min(Math.max(millis / (tree.length || 1), 0), 1);
  const at = (millis: number) => `${100 * share(millis)}%`;
  return (
    <div ref={ref} class="waterfall" role="treegrid" aria-label="Spans">
      <div class="span head" role="row">
        <span role="columnheader">Service and operation</span>
        <span role="columnheader" class="lane">
          {[0, 1, 2, 3, 4].map((n) => <span key={n} class="tick" style={{ left: `${25 * n}%` }}>{duration((tree.length * n) / 4)}</span>)}
        </span>
      </div>
      {shown.map((span) => {
        const { id, start } = span;
        const [tone, isFolded, end] = [seriesColor(services.indexOf(span.service)), folded.includes(id), start + span.duration];
        const pick = () => amend({ span: id === selected ? "" : id });
        const fold = (event: Event) => {
          event.stopPropagation();
          setFolded(isFolded ? folded.filter((each) => each !== id) : [...folded, id]);
        };
        return (
          <div key={id} class="span" role="row" tabIndex={0} aria-level={span.depth + 1} aria-selected={id === selected} onClick={pick} onKeyDown={(key) => key.key === "Enter" && key.target === key.currentTarget && pick()}>
            <span role="gridcell" class="name" style={{ paddingLeft: `${4 + 16 * Math.min(span.depth, maxIndent)}px` }}>
              {span.descendants > 0 ? (
                <button class="quiet square" aria-label={isFolded ? "Show its spans" : "Hide its spans"} aria-expanded={!isFolded} onClick={fold}><Icon name={isFolded ? "right" : "down"} /></button>
              ) : (
                <span class="leaf" />
              )}
              <Swatch tone={tone} />
              <span class="clip"><b>{span.service}</b> {span.name}</span>
              {span.failed && <span class="problem" role="img" aria-label="failed"><Icon name="warning" /></span>}
            </span>
            <span role="gridcell" class="lane">
              <span class={span.failed ? "bar failed" : "bar"} style={{ left: at(start), width: at(span.duration), background: `var(--${tone})` }} />
              <span class="length" style={{ left: at(end) }}>{duration(span.duration)}</span>
              {marks.filter((mark) => mark.span === id).map((mark, i) => <span key={i} class="mark" title={mark.text.slice(0, 300)} style={{ left: at(mark.at), background: `var(--${mark.tone})` }} />)}
            </span>
          </div>
        );
      })}
    </div>
  );
}

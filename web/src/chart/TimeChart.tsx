import { useCallback, useMemo, useState } from "preact/hooks";
import uPlot from "uplot";
import { long, period, short, stamp } from "../format";
import { usePlace } from "../navigation";
import type { Range } from "../query/time";
import { color } from "../theme";
import { Swatch } from "../ui/controls";
import { Brush, type BrushProps, type Cell } from "./Brush";
import { axis, Plot, type Drawing } from "./Plot";
import { timeAxis, timeOptions } from "./timeAxis";

export interface Series {
  label: string;
  /** A colour of theme.css. */
  tone: string;
  values: (number | null)[];
  /** The same for the period that it is compared with. */
  earlier?: (number | null)[];
}

export interface Timeline {
  /** The buckets' bounds, one more than a series has values. */
  edges: number[];
  /** Where the points lie, if they are instants and not buckets. */
  times?: number[];
  /** The time that the values cover, if that cuts the first or last bucket short. */
  range?: Range;
  series: Series[];
}

type Props = { timeline: Timeline; stacked?: boolean } & Pick<BrushProps, "label" | "marked" | "menu" | "onDrag">;

export function TimeChart({ timeline, stacked = false, ...brush }: Props) {
  const { utc } = usePlace();
  const [only, setOnly] = useState<string>();
  const shown = useMemo(() => {
    const picked = timeline.series.filter((each) => each.label === only);
    return picked.length > 0 ? picked : timeline.series;
  }, [timeline, only]);
  const draw = useCallback(() => drawing(timeline, shown, stacked, utc), [timeline, shown, stacked, utc]);
  const compared = timeline.series.some((each) => each.earlier);
  return (
    <div class="chart">
      <Plot draw={draw}>
        <Brush {...brush} edges={timeline.edges} tip={(cell) => <Tip timeline={timeline} series={shown} cell={cell} utc={utc} />} />
      </Plot>
      {(timeline.series.length > 1 || compared) && (
        <div class="keys">
          {timeline.series.map((each) => (
            <button key={each.label} class={shown.includes(each) ? "key" : "key off"} title="Show only this, or all again" onClick={() => setOnly(only === each.label ? undefined : each.label)}>
              <Swatch tone={each.tone} />
              <span class="clip">{each.label}</span>
            </button>
          ))}
          {compared && <span class="key"><span class="dashes" />earlier period</span>}
        </div>
      )}
    </div>
  );
}

function isPartial({ edges, range }: Timeline, x: number): boolean {
  return range !== undefined && ((edges[x] ?? 0) < range.from || (edges[x + 1] ?? 0) > range.to);
}

function drawing(timeline: Timeline, series: Series[], stacked: boolean, utc: boolean): Drawing {
  const { edges } = timeline;
  const times = timeline.times ?? edges.slice(1).map((end, i) => (end + (edges[i] ?? end)) / 2);
  const layers: { values: (number | null)[]; style: uPlot.Series }[] = [];
  for (const { tone, values, earlier } of series) {
    if (stacked) {
      // The taller sums are drawn first, and each lower one over them.
      const below = layers[0]?.values;
      const paths = uPlot.paths.bars?.({ size: [times.length > 12 ? 0.84 : 0.94, Infinity] });
      layers.unshift({ values: values.map((value, i) => (value ?? 0) + (below?.[i] ?? 0)), style: { fill: color(tone), width: 0, paths, points: { show: false } } });
      continue;
    }
    // A value beside a gap gets a dot, since it may have no line.
    const lone = values.flatMap((value, i) => (value !== null && (values[i - 1] === null || values[i + 1] === null || values.length === 1) ? [i] : []));
    const points = { show: false, size: 5, fill: color(tone), filter: () => (lone.length > 0 ? lone : null) };
    const fill = series.length === 1 ? color(tone, 0.1) : undefined;
    if (earlier) layers.unshift({ values: earlier, style: { stroke: color(tone, 0.6), width: 1.25, dash: [4, 4], points: { show: false } } });
    layers.push({ values, style: { stroke: color(tone), width: 1.75, fill, points } });
  }
  const height = (_: uPlot, min: number | null, max: number | null): uPlot.Range.MinMax => [1.08 * Math.min(min ?? 0, 0), 1.08 * Math.max(max ?? 0, 0) || 1];
  return {
    data: [times, ...layers.map((layer) => layer.values)],
    options: {
      ...timeOptions(utc),
      scales: { x: { range: [edges[0] ?? 0, edges.at(-1) ?? 1] }, y: { range: height } },
      axes: [timeAxis(utc), axis({ size: 52, space: 28, values: (_, ticks) => ticks.map((tick) => (stacked && tick % 1 !== 0 ? "" : short(tick))) })],
      series: [{}, ...layers.map((layer) => layer.style)],
      hooks: { draw: stacked ? [] : [(plot) => veilPartial(plot, timeline)] },
    },
  };
}

/** Fades the line to a bucket that the range cuts short, so that its low count is not taken for a drop. */
function veilPartial(plot: uPlot, timeline: Timeline): void {
  const { ctx, bbox } = plot;
  const buckets = timeline.edges.length - 1;
  const width = (1.5 * bbox.width) / buckets;
  if (buckets < 5) return;
  ctx.fillStyle = color("surface", 0.7);
  if (isPartial(timeline, 0)) ctx.fillRect(bbox.left, bbox.top, width, bbox.height + 2);
  if (isPartial(timeline, buckets - 1)) ctx.fillRect(bbox.left + bbox.width - width, bbox.top, width, bbox.height + 2);
}

function Tip({ timeline, series, cell: { x }, utc }: { timeline: Timeline; series: Series[]; cell: Cell; utc: boolean }) {
  const { edges, times } = timeline;
  const ranked = series.toSorted((a, b) => (b.values[x] ?? -Infinity) - (a.values[x] ?? -Infinity) || 0);
  const show = (value: number | null | undefined) => (value == null ? "–" : long(value));
  return (
    <>
      <p>
        {times ? stamp(times[x] ?? 0, utc).replace(".000", "") : period({ from: edges[x] ?? 0, to: edges[x + 1] ?? 0 }, utc)}
        {isPartial(timeline, x) && " (in part)"}
      </p>
      {ranked.map(({ label, tone, values, earlier }) => (
        <div key={label}>
          <Swatch tone={tone} />
          <span class="clip">{label}</span>
          <b>{show(values[x])}</b>
          {earlier && <span class="muted">was {show(earlier[x])}</span>}
        </div>
      ))}
    </>
  );
}

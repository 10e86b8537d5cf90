import { useCallback } from "preact/hooks";
import type uPlot from "uplot";
import { counted, long, percent, period, short } from "../format";
import { usePlace } from "../navigation";
import { color } from "../theme";
import { Brush, type BrushProps } from "./Brush";
import { axis, Plot, type Drawing } from "./Plot";
import { timeAxis, timeOptions } from "./timeAxis";

type Selectable = Pick<BrushProps, "label" | "marked" | "menu">;

export function bandOf(bounds: number[], from: number, to: number): string {
  return `${exact(bounds[from] ?? 0)} – ${exact(bounds[to] ?? 0)}`;
}

const exact = (bound: number) => bound.toLocaleString("en", { maximumSignificantDigits: 12 });

/** An axis on which the nth bound lies at n. */
function boundsAxis(bounds: number[], more: uPlot.Axis): uPlot.Axis {
  const brief = new Set(bounds.map(short)).size === bounds.length;
  const values = (_: uPlot, ticks: number[]) => ticks.map((n) => (brief ? short : exact)(bounds[n] ?? 0));
  return axis({ incrs: [1, 2, 3, 4, 5, 7, 10, 20, 50], grid: { show: false }, values, ...more });
}

/** counts[x][y] is the number of events in bucket x of time and bin y of values. */
export function Heatmap({ edges, bounds, counts, ...brush }: Selectable & { edges: number[]; bounds: number[]; counts: number[][] }) {
  const { utc } = usePlace();
  const rows = bounds.length - 1;
  const most = Math.max(...counts.map((column) => Math.max(...column)));
  const draw = useCallback((): Drawing => {
    const paint = ({ ctx, bbox: { left, top, width, height } }: uPlot) => {
      const shades = Array.from({ length: 8 }, (_, i) => color(`heat-${i}`));
      const across = (x: number) => Math.round(left + (width * x) / counts.length);
      const up = (y: number) => Math.round(top + height - (height * y) / rows);
      counts.forEach((column, x) =>
        column.forEach((count, y) => {
          if (count <= 0) return;
          // A logarithmic scale keeps the rare cells, which are those of interest, in sight.
          ctx.fillStyle = shades[Math.round((7 * Math.log1p(count)) / Math.log1p(most))] ?? "";
          ctx.fillRect(across(x), up(y + 1), Math.max(across(x + 1) - across(x) - 1, 1), Math.max(up(y) - up(y + 1) - 1, 1));
        }),
      );
    };
    const span: [number, number] = [edges[0] ?? 0, edges.at(-1) ?? 1];
    return {
      data: [span, [0, rows]],
      options: {
        ...timeOptions(utc),
        scales: { x: { range: span }, y: { range: [0, rows] } },
        axes: [timeAxis(utc), boundsAxis(bounds, { size: 60, space: 26 })],
        series: [{}, { paths: () => null, points: { show: false } }],
        hooks: { draw: [paint] },
      },
    };
  }, [edges, bounds, counts, rows, most, utc]);
  return (
    <div class="chart">
      <Plot draw={draw}>
        <Brush
          {...brush}
          edges={edges}
          rows={rows}
          tip={({ x, y }) => (
            <>
              <p>{period({ from: edges[x] ?? 0, to: edges[x + 1] ?? 0 }, utc)}</p>
              <div><span class="clip">{bandOf(bounds, y, y + 1)}</span><b>{counted(counts[x]?.[y] ?? 0, "event")}</b></div>
            </>
          )}
        />
      </Plot>
      <div class="keys">
        <span class="key">1<span class="ramp" />{long(most)} events</span>
      </div>
    </div>
  );
}

/** The number of events in each bin of values. */
export function BinChart({ bounds, counts, ...brush }: Selectable & { bounds: number[]; counts: number[] }) {
  const total = counts.reduce((sum, count) => sum + count, 0);
  const draw = useCallback((): Drawing => {
    const paint = (plot: uPlot) => {
      plot.ctx.fillStyle = color("accent");
      counts.forEach((count, x) => {
        const [left, right, base] = [plot.valToPos(x, "x", true), plot.valToPos(x + 1, "x", true), plot.valToPos(0, "y", true)];
        const height = count > 0 ? Math.max(base - plot.valToPos(count, "y", true), 2) : 0;
        plot.ctx.fillRect(Math.round(left) + 1, base - height, Math.round(right) - Math.round(left) - 2, height);
      });
    };
    return {
      data: [counts.map((_, i) => i), counts],
      options: {
        scales: { x: { time: false, range: [0, counts.length] }, y: { range: [0, 1.08 * Math.max(...counts, 1)] } },
        axes: [boundsAxis(bounds, { size: 24, space: 56 }), axis({ size: 60, space: 28, values: (_, ticks) => ticks.map(short) })],
        series: [{}, { paths: () => null, points: { show: false } }],
        hooks: { draw: [paint] },
      },
    };
  }, [bounds, counts]);
  return (
    <div class="chart">
      <Plot draw={draw}>
        <Brush
          {...brush}
          edges={bounds.map((_, i) => i)}
          tip={({ x }) => (
            <>
              <p>{bandOf(bounds, x, x + 1)}</p>
              <div><span class="clip">{percent((counts[x] ?? 0) / total)}</span><b>{counted(counts[x] ?? 0, "event")}</b></div>
            </>
          )}
        />
      </Plot>
    </div>
  );
}

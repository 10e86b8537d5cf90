import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { useStore } from "../store";
import { color, dark } from "../theme";

export interface Drawing {
  options: Omit<uPlot.Options, "width" | "height">;
  data: uPlot.AlignedData;
}

export function axis(more: uPlot.Axis): uPlot.Axis {
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return { font, stroke: color("muted"), gap: 4, ticks: { show: false }, grid: { stroke: color("grid"), width: 1 }, ...more };
}

/** A canvas that fills its place. It is drawn again when draw or the theme changes. Its children lie over the area inside the axes. */
export function Plot({ draw, children }: { draw: () => Drawing; children: ComponentChildren }) {
  const ref = useRef<HTMLDivElement>(null);
  const [area, setArea] = useState<Record<string, string>>();
  const isDark = useStore(dark);
  useLayoutEffect(() => {
    const host = ref.current;
    if (!host) return;
    const size = () => ({ width: Math.max(host.clientWidth, 120), height: Math.max(host.clientHeight, 60) });
    const { options, data } = draw();
    const measure = ({ over: { style } }: uPlot) => setArea({ left: style.left, top: style.top, width: style.width, height: style.height });
    const plot = new uPlot(
      { ...size(), padding: [8, 20, 0, 0], legend: { show: false }, cursor: { show: false }, ...options, hooks: { ...options.hooks, setSize: [measure] } },
      data,
      host,
    );
    const observer = new ResizeObserver(() => {
      if (size().width !== plot.width || size().height !== plot.height) plot.setSize(size());
    });
    observer.observe(host);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [draw, isDark]);
  return (
    <div class="plot">
      <div ref={ref} class="canvas" />
      {area && (
        <div class="area" style={area}>
          {children}
        </div>
      )}
    </div>
  );
}

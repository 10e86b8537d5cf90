import { useMemo, useRef } from "preact/hooks";
import { useLoad, useTicks } from "../api/useLoad";
import { TimeChart } from "../chart/TimeChart";
import { bytes, long, short } from "../format";
import { second } from "../query/time";
import { Panel } from "../ui/Panel";
import { recordsOf } from "./records";

const interval = 2 * second;
const kept = 90;

interface Reading {
  at: number;
  events: number;
  bytes: number;
}

/** The server keeps totals, so the rates are those between this page's readings. */
export function Ingest() {
  const history = useRef<Reading[]>([]);
  const load = useLoad([useTicks(interval)], async (run) => {
    const [usage] = recordsOf(await run("SELECT now() AS at, events_written, bytes_written, stored_rows, stored_bytes\nFROM varve.usage"));
    if (!usage) throw new Error("The server reports no usage for this tenant.");
    const reading = { at: usage.time("at"), events: usage.number("events_written"), bytes: usage.number("bytes_written") };
    const last = history.current.at(-1);
    // A total that has fallen is that of a server that has started again.
    history.current = last && reading.events >= last.events && reading.at > last.at ? [...history.current.slice(-kept), reading] : [reading];
    return { usage, readings: history.current };
  });
  const readings = load.data?.readings;
  const timeline = useMemo(() => {
    const all = readings ?? [];
    const values = all.slice(1).map((reading, i) => rate(all[i], reading, "events") ?? null);
    // The chart has its full width from the start, and fills from the right.
    const blank = Array.from({ length: kept - values.length }, (_, i) => (all[0]?.at ?? 0) - (kept - values.length - i) * interval);
    return { edges: [...blank, ...all.map((reading) => reading.at)], series: [{ label: "events a second", tone: "series-0", values: [...blank.map(() => null), ...values] }] };
  }, [readings]);
  return (
    <Panel name="Ingest" live load={load} lines={5} tools={<span class="muted">of the node that answers, while this page is open</span>}>
      {({ usage, readings: all }) => {
        const [events, size] = [rate(all.at(-6) ?? all[0], all.at(-1), "events"), rate(all.at(-6) ?? all[0], all.at(-1), "bytes")];
        return (
          <div class="ingest">
            <dl class="tiles">
              <div class="card"><dt>Events a second</dt><dd>{events === undefined ? "…" : long(Math.round(10 * events) / 10)}</dd></div>
              <div class="card"><dt>Taken in a second</dt><dd>{size === undefined ? "…" : bytes(size)}</dd></div>
              <div class="card"><dt>Rows stored</dt><dd>{short(usage.number("stored_rows"))}</dd></div>
              <div class="card"><dt>Size stored</dt><dd>{bytes(usage.number("stored_bytes"))}</dd></div>
            </dl>
            <TimeChart label="Events a second" timeline={timeline} />
          </div>
        );
      }}
    </Panel>
  );
}

function rate(from: Reading | undefined, to: Reading | undefined, what: "events" | "bytes"): number | undefined {
  return from && to && to.at > from.at ? ((to[what] - from[what]) * second) / (to.at - from.at) : undefined;
}

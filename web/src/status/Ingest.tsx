import { useMemo, useRef } from "preact/hooks";
import { useLoad, useTicks } from "../api/useLoad";
import { TimeChart } from "../chart/TimeChart";
import { bytes, long, short } from "../format";
import { second } from "../query/time";
import { Panel } from "../ui/Panel";
import { recordsOf } from "./records";

const interval = 2 * second;
const kept = 60;
/** The nodes of a cluster share their counts this often, in readings. */
const shared = (10 * second) / interval;

interface Reading {
  at: number;
  events: number;
  bytes: number;
}

/** The server keeps totals, so the rates are those between this page's readings. */
export function Ingest() {
  const history = useRef<Reading[]>([]);
  const load = useLoad([useTicks(interval)], async (run) => {
    const [usage] = recordsOf(await run("SELECT now() AS at, events_written, bytes_written, stored_rows, stored_bytes\nFROM varve.usage\nWHERE tenant = current_database()"));
    if (!usage) throw new Error("The server reports no usage for this tenant.");
    const reading = { at: usage.time("at"), events: usage.number("events_written"), bytes: usage.number("bytes_written") };
    const last = history.current.at(-1);
    // A total that has fallen is that of a server that was killed, or of another node.
    history.current = last && reading.events >= last.events && reading.at > last.at ? [...history.current.slice(-kept), reading] : [reading];
    return { usage, readings: history.current };
  });
  const readings = load.data?.readings;
  const timeline = useMemo(() => {
    const all = readings ?? [];
    const values = all.slice(1).map((_, i) => rate(all, i + 1, "events") ?? null);
    // The chart has its full width from the start, and fills from the right.
    const blank = Array.from({ length: kept - values.length }, (_, i) => (all[0]?.at ?? 0) - (kept - values.length - i) * interval);
    return { edges: [...blank, ...all.map((reading) => reading.at)], series: [{ label: "events a second", tone: "series-0", values: [...blank.map(() => null), ...values] }] };
  }, [readings]);
  return (
    <Panel name="Ingest" live load={load} lines={5} tools={<span class="muted">since this page was opened</span>}>
      {({ usage, readings: all }) => {
        const [events, size] = [rate(all, all.length - 1, "events"), rate(all, all.length - 1, "bytes")];
        return (
          <div class="ingest">
            <dl class="tiles">
              <div class="card"><dt>Events a second</dt><dd>{events === undefined ? "…" : long(Math.round(10 * events) / 10)}</dd></div>
              <div class="card"><dt>Taken in a second</dt><dd>{size === undefined ? "…" : bytes(size)}</dd></div>
              <div class="card"><dt>Rows stored</dt><dd>{short(usage.number("stored_rows"))}</dd></div>
              <div class="card"><dt>Size stored</dt><dd>{bytes(usage.number("stored_bytes"))}</dd></div>
            </dl>
            <TimeChart label="Events a second" stacked timeline={timeline} />
          </div>
        );
      }}
    </Panel>
  );
}

function rate(readings: Reading[], last: number, what: "events" | "bytes"): number | undefined {
  const [from, to] = [readings[Math.max(last - shared, 0)], readings[last]];
  return from && to && to.at > from.at ? ((to[what] - from[what]) * second) / (to.at - from.at) : undefined;
}

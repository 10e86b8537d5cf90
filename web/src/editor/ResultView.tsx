import { useMemo, useState } from "preact/hooks";
import { textOf, type Json } from "../api/json";
import type { Result } from "../api/query";
import { TimeChart } from "../chart/TimeChart";
import { counted, long, seriesColor, stamp } from "../format";
import { amend, usePlace } from "../navigation";
import { isNumeric } from "../query/source";
import { millisOf } from "../query/time";
import { Meter, Segments } from "../ui/controls";
import { Export } from "../ui/Export";
import { More } from "../ui/More";
import { Cost } from "../ui/Panel";
import { Empty, Warnings } from "../ui/states";
import { shorten } from "../ui/Value";
import { chartOf, type Chart } from "./charting";
import { onlyReads } from "./reading";

const pageSize = 200;
const maxCells = 100_000;

export function ResultView({ result }: { result: Result }) {
  const { chart: asChart } = usePlace();
  const chart = useMemo(() => chartOf(result), [result]);
  const charted = asChart ? chart : undefined;
  const isQuery = result.columns.length > 0;
  return (
    <section class="panel grow" aria-label="Result">
      <header>
        <h2>{isQuery ? counted(result.rows.length, "row") : "Done"}</h2>
        {chart && <Segments label="Show as" value={asChart} options={[[false, "Table"], [true, "Chart"]]} onChange={(value) => amend({ chart: value })} />}
        {isQuery && onlyReads(result.sql) && <Export sql={result.sql} name="result" />}
        <span class="spacer" />
        <Cost results={[result]} />
      </header>
      <Warnings warnings={charted?.note ? [...result.warnings, charted.note] : result.warnings} />
      <div class="body">
        {!isQuery ? <Empty icon="check" title="The statement succeeded" /> : charted ? <Drawn chart={charted} /> : <Grid result={result} />}
      </div>
    </section>
  );
}

function cellText(value: Json, type: string | undefined, utc: boolean): string {
  const text = textOf(value);
  // The seconds and their fraction stay as the server wrote them.
  return type === "timestamptz" ? stamp(millisOf(text), utc).slice(0, 17) + text.slice(17, -1) : shorten(text);
}

function Grid({ result: { columns, rows } }: { result: Result }) {
  const { utc } = usePlace();
  const [shown, setShown] = useState(pageSize);
  const full = shown * columns.length >= maxCells;
  return (
    <>
      <table class="grid result">
        <thead>
          <tr>
            {columns.map(({ name, type }, c) => <th key={c} class={isNumeric(type) ? "number" : ""}>{name} <span class="type">{type}</span></th>)}
            <td class="rest" />
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map((row, r) => (
            <tr key={r}>
              {row.map((value, c) => (
                <td key={c} class={isNumeric(columns[c]?.type) ? "mono number" : "mono"}>{value === null ? <i class="muted">NULL</i> : <div>{cellText(value, columns[c]?.type, utc)}</div>}</td>
              ))}
              <td />
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length === 0 && <Empty icon="table" title="No rows" />}
      {rows.length > shown && (full ? <p class="list-end">The first {long(shown)} rows are shown. Export has them all.</p> : <More key={shown} onReach={() => setShown(shown + pageSize)} />)}
    </>
  );
}

function Drawn({ chart }: { chart: Chart }) {
  if ("timeline" in chart) return <div class="charts"><figure><TimeChart label="Chart of the result" timeline={chart.timeline} /></figure></div>;
  const most = chart.names.map((_, c) => Math.max(...chart.bars.map((bar) => Math.abs(bar.values[c] ?? 0))) || 1);
  return (
    <table class="grid bars" aria-label="Chart of the result">
      <thead>
        <tr><td />{chart.names.map((name, c) => <th key={c} class="measure">{name}</th>)}</tr>
      </thead>
      <tbody>
        {chart.bars.map(({ label, values }, r) => (
          <tr key={r}>
            <td class="mono"><div>{label}</div></td>
            {values.map((value, c) => (
              <td key={c} class="measure"><div><span>{value === null ? "–" : long(value)}</span><Meter share={Math.abs(value ?? 0) / (most[c] ?? 1)} tone={seriesColor(c)} /></div></td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

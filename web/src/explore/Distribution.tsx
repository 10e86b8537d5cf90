import { numberOf } from "../api/json";
import { useLoad, type Run } from "../api/useLoad";
import type { Block } from "../chart/Brush";
import { BinChart, Heatmap } from "../chart/Heatmap";
import { long } from "../format";
import { usePlace } from "../navigation";
import { binsOf } from "../query/bins";
import { grouping, type Measure } from "../query/measures";
import { bucket, numberColumn, rowsOf, type Scope } from "../query/scope";
import { countOf, isNumeric } from "../query/source";
import { edgesOf, gridOf, type Grid } from "../query/time";
import type { Selection } from "../state";
import { Panel } from "../ui/Panel";
import { Empty } from "../ui/states";
import { Different } from "./Different";
import { FieldChoice } from "./FieldChoice";
import { NoRows } from "./NoRows";
import { fieldOptions } from "./QueryBar";
import { rangeAt, SelectionMenu } from "./selection";
import { isWeighted, slotOf } from "./timelines";

const summary: Measure["fn"][] = ["min", "p50", "p90", "p99", "max", "avg"];

async function loadDistribution(whole: Scope, field: string, grid: Grid | undefined, run: Run) {
  const { source } = whole;
  const [x, isWhole] = [numberColumn(source, field), source.types.get(field) === "bigint"];
  // NaN sorts above infinity, so this leaves it out too.
  const scope = { ...whole, conditions: [...whole.conditions, isWhole ? `${x} IS NOT NULL` : `abs(${x}) < 'Infinity'`] };
  const [extent, weighted] = await Promise.all([run(`SELECT min(${x}), max(${x}), min(${x}) FILTER (WHERE ${x} > 0)\n${rowsOf(scope)}`), isWeighted(scope, run)]);
  const [min, max, least] = (extent.rows[0] ?? []).map(numberOf);
  if (min == null || max == null) return null;

  const { edges: bounds, logarithmic } = binsOf(min, max, least ?? null, isWhole);
  const bin = bounds.length > 2 ? `width_bucket(${x}, ARRAY[${bounds.slice(1, -1).join(", ")}]::double precision[])` : "0";
  const [cells, figures] = await Promise.all([
    run(`SELECT ${grid ? bucket(source, grid) : "0"} AS time, ${bin} AS bin, ${weighted ? countOf(source) : "count(*)"}\n${rowsOf(scope)}\nGROUP BY 1, 2`),
    run(grouping(scope, [], summary.map((fn) => ({ fn, field })), weighted)),
  ]);
  const totals = bounds.slice(1).map(() => 0);
  const counts = Array.from({ length: grid?.count ?? 1 }, () => [...totals]);
  for (const [time, index, weight] of cells.rows) {
    const [column, y, count] = [counts[grid ? slotOf(grid, time) : 0], numberOf(index) ?? 0, numberOf(weight) ?? 0];
    if (column) column[y] = count;
    totals[y] = (totals[y] ?? 0) + count;
  }
  return { field, bounds, logarithmic, counts, totals, edges: grid && edgesOf(grid), figures: (figures.rows[0] ?? []).map(numberOf) };
}

export function Distribution({ scope }: { scope: Scope }) {
  const state = usePlace();
  const options = fieldOptions(scope.source, (type) => isNumeric(type) || type === "mixed");
  const field = state.field || (scope.source.amount ?? options[0]?.name);
  if (field === undefined) return <Empty icon="bars" title={`${scope.source.name} has no numbers`}><p>A distribution needs a numeric field, such as a duration or a size.</p></Empty>;
  return <OfField scope={scope} field={field} options={options} />;
}

function OfField({ scope, field, options }: { scope: Scope; field: string; options: { name: string; note: string }[] }) {
  const { selection, utc } = usePlace();
  const grid = scope.range && gridOf(scope.range, 150, utc);
  const load = useLoad([rowsOf(scope), field, grid], (run) => loadDistribution(scope, field, grid, run));
  const tools = (
    <>
      <FieldChoice field={field} options={options} />
      <span class="muted clip">{load.data?.logarithmic && "logarithmic · "}drag over a region to see what is different</span>
    </>
  );
  return (
    <>
      <Panel name="Distribution" title="Distribution of" class={selection ? "half" : "grow"} load={load} tools={tools}>
        {(data) => {
          if (!data) return <NoRows scope={{ ...scope, conditions: [...scope.conditions, `${numberColumn(scope.source, field)} IS NOT NULL`] }} />;
          const { bounds, edges, counts, totals, figures } = data;
          const top = bounds.length - 1;
          // The outer bins are open.
          const band = (from: number, to: number): Selection["band"] => ({ field: data.field, low: from > 0 ? bounds[from] : undefined, high: to < top ? bounds[to] : undefined });
          const place = (bound: number | undefined, open: number) => (bound === undefined ? open : Math.max(bounds.findLastIndex((each) => each <= bound), 0));
          const [low, high] = [place(selection?.band?.low, 0), place(selection?.band?.high, top)];
          const region: Block | undefined = selection?.range && { x0: selection.range.from, x1: selection.range.to, y0: low, y1: high };
          return (
            <div class="charts">
              {edges && !(selection && !region) && (
                <figure class="double">
                  <Heatmap
                    label={`Heatmap of ${data.field}`}
                    {...{ edges, bounds, counts }}
                    marked={region}
                    menu={(block) => <SelectionMenu selection={{ range: rangeAt(edges, block), band: band(block.y0, block.y1) }} />}
                  />
                </figure>
              )}
              {!(edges && region) && (
                <figure>
                  <figcaption class="figures">
                    {summary.map((fn, i) => <span key={fn}>{fn} <b>{figures[i] == null ? "–" : long(figures[i])}</b></span>)}
                  </figcaption>
                  <BinChart
                    label={`Histogram of ${data.field}`}
                    bounds={bounds}
                    counts={totals}
                    marked={selection ? { x0: low, x1: high, y0: 0, y1: 1 } : undefined}
                    menu={(block) => <SelectionMenu selection={{ band: band(block.x0, block.x1) }} />}
                  />
                </figure>
              )}
            </div>
          );
        }}
      </Panel>
      {selection && <Different scope={scope} selection={selection} />}
    </>
  );
}

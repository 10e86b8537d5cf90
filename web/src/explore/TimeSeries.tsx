import { useState } from "preact/hooks";
import { useLoad } from "../api/useLoad";
import { TimeChart } from "../chart/TimeChart";
import { go, usePlace } from "../navigation";
import { spellMeasure } from "../query/measures";
import { rowsOf } from "../query/scope";
import { gridOf, parseLength, spellLength } from "../query/time";
import { Icon } from "../ui/Icon";
import { Panel } from "../ui/Panel";
import { Dropdown, Item } from "../ui/Popover";
import { Different } from "./Different";
import { NoRows } from "./NoRows";
import { markOf, rangeAt, SelectionMenu, zoomTo } from "./selection";
import { isWeighted, loadSeries, maxSeries, type Timed } from "./timelines";

const comparisons = ["", "previous", "1h", "1d", "7d", "28d"];

function spellComparison(compare: string): string {
  return compare === "" ? "Nothing" : compare === "previous" ? "The previous period" : `${spellLength(parseLength(compare) ?? 0)} earlier`;
}

export function TimeSeries({ scope }: { scope: Timed }) {
  const { groups, measures, compare, selection, utc } = usePlace();
  const [asking, setAsking] = useState(false);
  const grid = gridOf(scope.range, 150, utc);
  const shift = compare === "previous" ? scope.range.to - scope.range.from : (parseLength(compare) ?? 0);
  const load = useLoad([rowsOf(scope), grid, groups, measures, shift], async (run) => {
    const request = { scope, grid, fields: groups, measures, weighted: await isWeighted(scope, run) };
    return { ...(await loadSeries(request, shift, run)), names: measures.map(spellMeasure), step: grid.step };
  });
  const tools = (
    <>
      <Dropdown label="Compare with an earlier period" class="quiet" face={<><Icon name="clock" />{compare ? `Against ${spellComparison(compare).toLowerCase()}` : "Compare"}<Icon name="down" /></>}>
        {(close) =>
          comparisons.map((each) => (
            <Item
              key={each}
              chosen={each === compare}
              onClick={() => {
                close();
                go({ compare: each });
              }}
            >
              {spellComparison(each)}
            </Item>
          ))
        }
      </Dropdown>
      <button class="quiet" aria-pressed={asking} onClick={() => setAsking(!asking)}>
        <Icon name="different" />
        Explain a spike
      </button>
      <span class="muted clip">{asking ? "drag across the spike" : "drag to zoom"}</span>
    </>
  );
  return (
    <>
      <Panel name="Time series" class={selection ? "half" : "grow"} load={load} tools={tools}>
        {({ timelines, names, more, empty, step }) =>
          empty ? (
            <NoRows scope={scope} />
          ) : (
            <div class="charts">
              {timelines.map((timeline, m) => (
                <figure key={names[m]}>
                  <figcaption>
                    <b>{names[m]}</b> per {spellLength(step).replace(/^1 /, "")}
                    {more && `, for the ${maxSeries} groups with the highest ${names[0] ?? ""}`}
                  </figcaption>
                  <TimeChart
                    label={`${names[m] ?? ""} over time`}
                    timeline={timeline}
                    marked={markOf(selection)}
                    menu={(block) => <SelectionMenu selection={{ range: rangeAt(timeline.edges, block) }} />}
                    onDrag={(block) => {
                      const picked = { range: rangeAt(timeline.edges, block) };
                      setAsking(false);
                      if (asking) go({ selection: picked });
                      else zoomTo(picked);
                    }}
                  />
                </figure>
              ))}
            </div>
          )
        }
      </Panel>
      {selection && <Different scope={scope} selection={selection} />}
    </>
  );
}

import { useEffect, useMemo, useState } from "preact/hooks";
import { query, type Result } from "../api/query";
import { asError, useLoad } from "../api/useLoad";
import { TimeChart } from "../chart/TimeChart";
import { counted, long } from "../format";
import { go, usePlace } from "../navigation";
import { highlighter } from "../query/condition";
import { eventColumns, rowsOf, type Scope } from "../query/scope";
import { column } from "../query/source";
import { gridOf, spellLength } from "../query/time";
import { Export } from "../ui/Export";
import { Icon } from "../ui/Icon";
import { More } from "../ui/More";
import { Panel } from "../ui/Panel";
import { Detail } from "./Detail";
import { Different } from "./Different";
import { eventsIn, type Event } from "./event";
import { EventList, WrapChoice } from "./EventList";
import { NoRows } from "./NoRows";
import { markOf, rangeAt, SelectionMenu } from "./selection";
import { loadHistogram, type Timed } from "./timelines";

/** The first page fills a screen and little more, since drawing rows is much of the time to the first view. */
const [firstPage, pageSize] = [40, 200];
/** Beyond this many rows a browser gets slow. */
const maxListed = 10_000;

export function Events({ scope }: { scope: Scope }) {
  const { selection } = usePlace();
  return (
    <>
      {scope.range && <Histogram scope={{ ...scope, range: scope.range }} />}
      {selection ? <Different scope={scope} selection={selection} /> : <List scope={scope} />}
    </>
  );
}

function Histogram({ scope }: { scope: Timed }) {
  const { groups, utc, selection } = usePlace();
  const grid = gridOf(scope.range, 150, utc);
  const load = useLoad([rowsOf(scope), grid, groups], (run) => loadHistogram(scope, grid, groups, run));
  const { data } = load;
  if (data?.total === 0 && !selection) return null;
  return (
    <Panel
      name="Histogram"
      class="histogram"
      lines={4}
      title={data ? counted(Math.round(data.total), "event") : "Events"}
      tools={data && <span class="muted clip">per {spellLength(data.step).replace(/^1 /, "")} · drag across a spike to see what is different, or to zoom</span>}
      load={load}
    >
      {({ timeline }) => (
        <TimeChart label="Events over time" stacked timeline={timeline} marked={markOf(selection)} menu={(block) => <SelectionMenu selection={{ range: rangeAt(timeline.edges, block) }} />} />
      )}
    </Panel>
  );
}

interface Pages {
  first?: Result;
  results: Result[];
  events: Event[];
  error?: Error;
}

function List({ scope }: { scope: Scope }) {
  const { source } = scope;
  const { oldestFirst, search } = usePlace();
  // A cursor needs an order. The server breaks its ties.
  const order = source.time === undefined ? "1" : column(source, source.time) + (oldestFirst ? "" : " DESC");
  const sql = `SELECT ${eventColumns(source)}\n${rowsOf(scope)}\nORDER BY ${order}`;
  const load = useLoad([sql], async (run) => {
    const first = await run(sql, { page_size: firstPage });
    return { first, events: eventsIn(source, first) };
  });

  const [later, setLater] = useState<Pages>({ results: [], events: [] });
  const first = load.data?.first;
  const pages: Pages = useMemo(() => (later.first === first ? later : { first, results: [], events: load.data?.events ?? [] }), [later, first, load.data]);
  const control = useMemo(() => ({ first, abort: new AbortController() }), [first]);
  useEffect(() => () => control.abort.abort(), [control]);
  const { cursor } = pages.results.at(-1) ?? first ?? {};
  const loadMore = async () => {
    if (!first) return;
    const { signal } = control.abort;
    try {
      const next = await query(first.sql, signal, { page_size: pageSize, cursor });
      setLater({ first, results: [...pages.results, next], events: [...pages.events, ...eventsIn(source, next)] });
    } catch (error) {
      if (!signal.aborted) setLater({ ...pages, error: asError(error) });
    }
  };

  const highlight = useMemo(() => highlighter(source, search), [source, search]);
  // The page's size is not in the statement, and the editor should not be handed all rows.
  const results = load.results.concat(pages.results).map((result) => ({ ...result, sql: `${result.sql} LIMIT ${pageSize}` }));
  const tools = (
    <>
      {source.time !== undefined && (
        <button class="quiet" title="Reverse the order" onClick={() => go({ oldestFirst: !oldestFirst })}>
          <Icon name="sort" />
          {oldestFirst ? "Oldest first" : "Newest first"}
        </button>
      )}
      <WrapChoice />
      <Export sql={`SELECT *\n${rowsOf(scope)}\nORDER BY ${order} LIMIT 100000`} name={source.name} note="The first 100,000 events" />
    </>
  );
  return (
    <div class="beside">
      <Panel name="Events" class="grow" load={{ ...load, results }} tools={tools} lines={14}>
        {({ first: shown }) =>
          pages.events.length === 0 ? (
            <NoRows scope={scope} />
          ) : (
            <EventList key={shown.sql} source={source} events={pages.events} highlight={highlight}>
              {pages.error ? (
                <p class="list-end problem" role="alert">
                  {pages.error.message} <button onClick={() => setLater({ ...pages, error: undefined })}>Try again</button>
                </p>
              ) : cursor === undefined ? (
                <p class="list-end">No more events</p>
              ) : pages.events.length >= maxListed ? (
                <p class="list-end">These are the first {long(pages.events.length)}. Narrow the time range or the search to see others.</p>
              ) : (
                <More key={cursor} onReach={() => void loadMore()} />
              )}
            </EventList>
          )
        }
      </Panel>
      <Detail source={source} events={pages.events} />
    </div>
  );
}

import { useCallback } from "preact/hooks";
import { member, textOf } from "../api/json";
import { describeAll, listTables } from "../api/tables";
import { useLoad, type Run } from "../api/useLoad";
import { eventsIn, fieldsIn, type Event } from "../explore/event";
import { EventList } from "../explore/EventList";
import { FieldTable } from "../explore/FieldTable";
import { counted, duration, long, severityOf, stamp } from "../format";
import { amend, usePlace } from "../navigation";
import { amongGroups, eventColumns, rowsOf } from "../query/scope";
import { termFor } from "../query/search";
import { timeColumn, type Source } from "../query/source";
import { between, millisOf, minute, spellRange } from "../query/time";
import { Copy, IconButton, Link } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import { Panel } from "../ui/Panel";
import { Empty, Warnings } from "../ui/states";
import { treeOf, type Span } from "./tree";
import { Waterfall } from "./Waterfall";

const maxSpans = 5000;
const maxLogs = 1000;

/** Looks for a trace in every table that has such ids. The spans are those of the table that has most. */
async function loadTrace(id: string, run: Run, signal: AbortSignal) {
  const tables = (await listTables(signal)).filter((table) => table.kind === "events" && table.rows > 0);
  const sources = (await describeAll(tables, signal)).filter((source) => ["text", "mixed"].includes(source.types.get(source.trace ?? "") ?? "") || (source.trace !== undefined && /^\d+$/.test(id)));
  // OTLP's ids are stored in lower case, and some tools show them in capitals.
  const spellings = /^[\dA-F]+$/.test(id) ? [...new Set([id, id.toLowerCase()])] : [id];
  const found = await Promise.all(
    sources.map(async (source) => {
      const rows = rowsOf({ source, conditions: [amongGroups(source, [source.trace ?? ""], spellings.map((each) => [each]))] });
      return { source, result: await run(`SELECT ${eventColumns(source)}\n${rows}\nORDER BY ${timeColumn(source)} LIMIT ${source.hasSpans ? maxSpans : maxLogs}`) };
    }),
  );
  const having = found.filter(({ result }) => result.rows.length > 0).sort((a, b) => b.result.rows.length - a.result.rows.length);
  const spans = having.find(({ source }) => source.hasSpans);
  return {
    spanSource: spans?.source,
    cut: spans?.result.rows.length === maxSpans,
    tree: treeOf(spans ? fieldsIn(spans.source, spans.result) : []),
    logs: having.filter(({ source }) => !source.hasSpans).map(({ source, result }) => ({ source, events: eventsIn(source, result) })),
  };
}

export function Trace() {
  const { trace, span: selected, utc, table } = usePlace();
  const load = useLoad([trace], (run, signal) => loadTrace(trace, run, signal));
  const { spanSource, tree, logs = [] } = load.data ?? {};
  const root = tree?.spans[0];
  const span = tree?.spans.find((each) => each.id === selected);
  const failures = tree?.spans.filter((each) => each.failed).length ?? 0;
  return (
    <main class="trace">
      <div class="trace-title">
        <Link class="button quiet" to={{ page: "explore" }}><Icon name="left" />{table || "Explore"}</Link>
        <h1 class="clip">{root ? <>{root.service} <span>{root.name}</span></> : "Trace"}</h1>
        {tree && root && (
          <span class="facts">
            <b>{duration(tree.length)}</b>
            <span>{counted(new Set(tree.spans.map((each) => each.service)).size, "service")}</span>
            {failures > 0 && <span class="level error">{counted(failures, "error")}</span>}
            <span>{stamp(millisOf(tree.origin), utc)}</span>
          </span>
        )}
        <span class="spacer" />
        <code class="muted clip">{trace}</code>
        <Copy text={() => trace} />
      </div>
      <div class="beside">
        <div class="stack">
          <Panel name="Waterfall" title={tree ? counted(tree.spans.length, "span") : "Spans"} class="grow" load={load}>
            {(data) =>
              data.tree.spans.length === 0 ? (
                <Empty icon="trace" title="This trace has no spans here">
                  <p>They may be on their way, or have been sampled out or have expired. Spans come in OTLP, at <code>/v1/traces</code>.</p>
                </Empty>
              ) : (
                <>
                  {data.cut && <Warnings warnings={[`Only the first ${long(maxSpans)} spans are shown.`]} />}
                  <Waterfall
                    tree={data.tree}
                    marks={data.logs.flatMap(({ source, events }) =>
                      events.map(({ fields, time }) => ({
                        span: textOf(member(fields, source.span)),
                        at: between(data.tree.origin, time),
                        tone: severityOf(textOf(member(fields, source.level))) ?? "info",
                        text: textOf(member(fields, source.message)),
                      })),
                    )}
                  />
                </>
              )
            }
          </Panel>
          {logs.map((each) => <Logs key={each.source.name} {...each} />)}
        </div>
        {span && spanSource && <SpanDetail source={spanSource} span={span} />}
      </div>
    </main>
  );
}

function Logs({ source, events }: { source: Source; events: Event[] }) {
  const { trace, span, event: cameFrom } = usePlace();
  const spanOf = useCallback((event: Event) => textOf(member(event.fields, source.span)), [source]);
  const onPick = useCallback((event: Event) => amend({ span: spanOf(event), event: event.key }), [spanOf]);
  const ofSpan = events.filter((event) => spanOf(event) === span);
  const marked = (span === "" ? events : ofSpan).find((event) => event.key === cameFrom) ?? (span === "" ? undefined : ofSpan[0]);
  const whole = (millis: number) => Math.floor(millis / minute) * minute;
  const range = spellRange({ from: whole(events[0]?.millis ?? 0) - minute, to: whole(events.at(-1)?.millis ?? 0) + 2 * minute });
  return (
    <section class="panel trace-logs" aria-label={`Logs in ${source.name}`}>
      <header>
        <h2>{events.length === maxLogs && "The first "}{counted(events.length, "line")} in {source.name}</h2>
        <Link class="button quiet" to={{ page: "explore", view: "events", table: source.name, search: termFor(source.trace ?? "", trace), oldestFirst: true, ...range, event: marked?.key ?? "" }}>
          <Icon name="list" />
          Explore these logs
        </Link>
      </header>
      <div class="body">
        <EventList source={source} events={events} marked={marked?.key ?? ""} onPick={onPick} />
      </div>
    </section>
  );
}

function SpanDetail({ source, span }: { source: Source; span: Span }) {
  const close = () => amend({ span: "" });
  useKeys({ Escape: close });
  const problem = textOf(member(span.fields, "status_message"));
  return (
    <aside class="panel detail" aria-label="Span">
      <header>
        {span.failed && <span class="level error">error</span>}
        <h2 class="clip">{span.name}</h2>
        <span class="muted">{duration(span.duration)}</span>
        <span class="spacer" />
        <IconButton icon="close" label="Close the span" onClick={close} />
      </header>
      <div class="body">
        {problem && <p class="headline">{problem.slice(0, 400)}</p>}
        <FieldTable source={source} fields={span.fields} />
      </div>
    </aside>
  );
}

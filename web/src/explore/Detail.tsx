import { useState } from "preact/hooks";
import { member, stringify, textOf } from "../api/json";
import { useLoad } from "../api/useLoad";
import { severityOf, stamp } from "../format";
import { go, usePlace } from "../navigation";
import { literal } from "../query/quote";
import { eventColumns, rowsOf } from "../query/scope";
import { column, type Source } from "../query/source";
import { Copy, IconButton, Link, Segments } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import { Empty, Failure, Loading } from "../ui/states";
import { shorten } from "../ui/Value";
import { Around } from "./Around";
import { eventsIn, timeInKey, type Event } from "./event";
import { FieldTable } from "./FieldTable";

/** The event that the URL names. It is looked up by its time unless it is among those at hand. */
export function Detail({ source, events }: { source: Source; events: Event[] }) {
  const { event: key } = usePlace();
  return key ? <Open source={source} wanted={key} listed={events.find((event) => event.key === key)} /> : null;
}

function Open({ source, wanted, listed }: { source: Source; wanted: string; listed?: Event }) {
  const load = useLoad([wanted], async (run) => {
    if (listed || source.time === undefined) return listed;
    const result = await run(`SELECT ${eventColumns(source)}\n${rowsOf({ source, conditions: [`${column(source, source.time)} = ${literal(timeInKey(wanted))}`] })}\nLIMIT 10000`);
    return eventsIn(source, result).find((event) => event.key === wanted);
  });
  const close = () => go({ event: "" });
  useKeys({ Escape: close });
  const event = listed ?? (load.loading ? undefined : load.data);
  const { utc } = usePlace();
  const level = event ? textOf(member(event.fields, source.level)) : "";
  return (
    <aside class="panel detail" aria-label="Event">
      <header>
        {level && <span class={`level ${severityOf(level) ?? ""}`}>{shorten(level, 20)}</span>}
        <h2>{event?.time ? stamp(event.millis, utc) : "Event"}</h2>
        <span class="spacer" />
        <IconButton icon="close" label="Close the event" onClick={close} />
      </header>
      <div class="body">
        {event ? (
          <Contents source={source} event={event} />
        ) : load.loading ? (
          <Loading />
        ) : load.error ? (
          <Failure error={load.error} retry={load.retry} />
        ) : (
          <Empty title="This event was not found"><p>It may have expired, or been deleted.</p></Empty>
        )}
      </div>
    </aside>
  );
}

function Contents({ source, event }: { source: Source; event: Event }) {
  const { around } = usePlace();
  const [raw, setRaw] = useState(false);
  const text = (name: string | undefined) => textOf(member(event.fields, name));
  return (
    <>
      {text(source.message) && <p class="headline">{shorten(text(source.message), 400)}</p>}
      <div class="row actions">
        {text(source.trace) && (
          <Link class="button" to={{ page: "trace", trace: text(source.trace), span: text(source.span) }}>
            <Icon name="trace" />
            View trace
          </Link>
        )}
        {event.time && (
          <button onClick={() => go({ around: text(source.host) ? "host" : "all" })}>
            <Icon name="around" />
            Lines around
          </button>
        )}
        <span class="spacer" />
        <Segments label="Form" value={raw} onChange={setRaw} options={[[false, "Fields"], [true, "JSON"]]} />
      </div>
      {raw ? (
        <div class="snippet">
          <pre>{shorten(stringify(event.fields, "  "), 1 << 20)}</pre>
          <div class="row"><Copy text={() => stringify(event.fields)} /></div>
        </div>
      ) : (
        <FieldTable source={source} fields={event.fields} />
      )}
      {around && event.time && <Around source={source} event={event} />}
    </>
  );
}

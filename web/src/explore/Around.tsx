import { useState } from "preact/hooks";
import { member, textOf } from "../api/json";
import { useLoad } from "../api/useLoad";
import { amend, go, usePlace } from "../navigation";
import { equals } from "../query/condition";
import { literal } from "../query/quote";
import { eventColumns, rowsOf } from "../query/scope";
import { column, type Source } from "../query/source";
import { between } from "../query/time";
import { Segments } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Panel } from "../ui/Panel";
import { shorten } from "../ui/Value";
import { eventsIn, type Event } from "./event";
import { EventList } from "./EventList";

const firstReach = 50;
const maxReach = 3200;

/** The events just before and after one, whatever the search. */
export function Around({ source, event }: { source: Source; event: Event }) {
  const { around } = usePlace();
  const [reach, setReach] = useState(firstReach);
  const kinds = (["host", "service"] as const).filter((kind) => member(event.fields, source[kind]) !== null);
  const kind = kinds.find((each) => each === around);
  const field = kind && source[kind];
  const load = useLoad([event.key, field, reach], async (run) => {
    const time = column(source, source.time ?? "");
    const conditions = field === undefined ? [] : [equals(source, field, member(event.fields, field))];
    const side = async (sign: string, order: string) =>
      eventsIn(source, await run(`SELECT ${eventColumns(source)}\n${rowsOf({ source, conditions }, `${time} ${sign} ${literal(event.time)}`)}\nORDER BY ${time}${order} LIMIT ${reach}`));
    const [before, same, after] = await Promise.all([side("<", " DESC"), side("=", ""), side(">", "")]);
    // Among many of one time, or as one that a rule has excluded, the event itself may not have come.
    const middle = same.some((each) => each.key === event.key) ? same : [...same, event];
    // Reversing would also turn round the lines that share a time.
    before.sort((a, b) => between(b.time, a.time));
    return { events: [...before, ...middle, ...after], more: [before, same, after].some((each) => each.length === reach) };
  });
  const options = [...kinds.map((each): [string, string] => [each, `Same ${each}`]), ["all", "All"] as [string, string]];
  const tools = (
    <>
      {kinds.length > 0 && <Segments label="Which lines" value={kind ?? "all"} options={options} onChange={(value) => amend({ around: value })} />}
      {load.data?.more && reach < maxReach && <button class="quiet" onClick={() => setReach(4 * reach)}>Show more</button>}
    </>
  );
  return (
    <Dialog title="Lines around" size="full" onClose={() => go({ around: "" })}>
      <Panel name="Lines around" title={field === undefined ? source.name : shorten(textOf(member(event.fields, field)), 80)} class="grow" load={load} tools={tools} lines={14}>
        {({ events }) => <EventList key={load.results[0]?.sql} source={source} events={events} marked={event.key} />}
      </Panel>
    </Dialog>
  );
}

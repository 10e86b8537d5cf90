import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { JsonObject } from "../api/json";
import { follow, type Follower } from "../api/tail";
import { asError, refresh, refreshes } from "../api/useLoad";
import { long } from "../format";
import { usePlace } from "../navigation";
import { highlighter } from "../query/condition";
import { eventColumns, rowsOf, type Scope } from "../query/scope";
import { second } from "../query/time";
import { useStore } from "../store";
import { Icon } from "../ui/Icon";
import { ShowSql } from "../ui/ShowSql";
import { Empty, Failure, Warnings } from "../ui/states";
import { Detail } from "./Detail";
import { eventOf, type Event } from "./event";
import { EventList, WrapChoice } from "./EventList";

const maxKept = 1000;
const beat = 250;
const rateBeats = 20;

export function Tail({ scope }: { scope: Scope }) {
  const refreshed = useStore(refreshes);
  if (!scope.source.stored) return <Empty icon="live" title="A view cannot be followed"><p>Choose the table that it reads.</p></Empty>;
  return <Following key={`${refreshed} ${scope.conditions.join()}`} scope={scope} />;
}

function Following({ scope }: { scope: Scope }) {
  const { search, event: opened } = usePlace();
  const [source] = useState(scope.source);
  const where = scope.conditions.join(" AND ");
  const [events, setEvents] = useState<Event[]>([]);
  const [paused, setPaused] = useState(false);
  const [status, setStatus] = useState({ connected: false, rate: 0, waiting: 0 });
  const [warnings, setWarnings] = useState<string[]>([]);
  const [error, setError] = useState<Error>();
  // The list stands still while an event is open, so that it stays in its place.
  const held = useRef(false);
  held.current = paused || opened !== "";

  useEffect(() => {
    const control = new AbortController();
    let [waiting, unseen, arrived, connected] = [[] as JsonObject[], 0, 0, false];
    let arrivals: number[] = [];
    const follower: Follower = {
      event: (fields) => {
        if (waiting.push(fields) > 2 * maxKept) waiting = waiting.slice(-maxKept);
        [unseen, arrived] = [unseen + 1, arrived + 1];
      },
      warning: (message) => setWarnings((known) => [...known.slice(-4), message]),
      live: (isLive) => {
        // What came before is the past, and no part of the rate.
        [connected, arrivals, arrived] = [isLive, [], 0];
      },
    };
    follow(source.name, where, follower, control.signal).catch((thrown: unknown) => control.signal.aborted || setError(asError(thrown)));
    const timer = setInterval(() => {
      [arrivals, arrived] = [[...arrivals, arrived].slice(-rateBeats), 0];
      if (!held.current && waiting.length > 0) {
        const fresh = waiting.slice(-maxKept).reverse().map((fields) => eventOf(source, fields));
        setEvents((shown) => [...fresh, ...shown].slice(0, maxKept));
        [waiting, unseen] = [[], 0];
      }
      setStatus({ connected, waiting: unseen, rate: (arrivals.reduce((sum, n) => sum + n) * second) / (beat * Math.max(arrivals.length, 4)) });
    }, beat);
    return () => {
      control.abort();
      clearInterval(timer);
    };
  }, [source, where]);

  const highlight = useMemo(() => highlighter(source, search), [source, search]);
  const live = status.connected && !held.current && !error;
  return (
    <div class="beside">
      <section class="panel grow" aria-label="Live tail">
        <header>
          <span class={live ? "pulse on" : "pulse"} />
          <h2 aria-live="polite">{error ? "Stopped" : !status.connected ? "Connecting…" : held.current ? "Paused" : "Live"}</h2>
          <button class="quiet" disabled={opened !== ""} onClick={() => setPaused(!paused)}>
            <Icon name={held.current ? "play" : "pause"} />
            {held.current ? "Resume" : "Pause"}
          </button>
          <button class="quiet" onClick={() => setEvents([])}>Clear</button>
          <WrapChoice />
          <span class="spacer" />
          <span class="cost">
            {held.current && `${long(status.waiting)} new · `}
            {long(Math.round(10 * status.rate) / 10)} a second · the newest {long(maxKept)} are kept
          </span>
          <ShowSql statements={[`SELECT ${eventColumns(source)}\n${rowsOf({ source, conditions: scope.conditions })}\nORDER BY _version DESC LIMIT 100`]} />
        </header>
        <Warnings warnings={warnings} />
        <div class="body">
          {error ? (
            <Failure error={error} retry={refresh} />
          ) : events.length > 0 ? (
            <EventList source={source} events={events} highlight={highlight} />
          ) : (
            <Empty icon="live" title="Waiting for events"><p>{search ? "Those that match the search" : "They"} appear here as they arrive, the newest on top.</p></Empty>
          )}
        </div>
      </section>
      <Detail source={source} events={events} />
    </div>
  );
}

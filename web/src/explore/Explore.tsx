import { useLayoutEffect, useMemo } from "preact/hooks";
import { describe, type Table } from "../api/tables";
import { asError, refreshes, useLoad } from "../api/useLoad";
import { amend, go, usePlace, zoneless } from "../navigation";
import { conditionsOf } from "../query/condition";
import type { Scope } from "../query/scope";
import type { Source } from "../query/source";
import { rangeOf } from "../query/time";
import { AddData } from "../status/AddData";
import { useStore } from "../store";
import { Empty, Failure, Loading } from "../ui/states";
import { Distribution } from "./Distribution";
import { Events } from "./Events";
import { Fields } from "./Fields";
import { Groups } from "./Groups";
import { MissingTimes } from "./MissingTimes";
import { chooseTable, rangeWithRows } from "./opening";
import { Patterns } from "./Patterns";
import { takePrepared } from "./prepare";
import { QueryBar } from "./QueryBar";
import { Tail } from "./Tail";
import { TimeSeries } from "./TimeSeries";

export function Explore() {
  const { table } = usePlace();
  const listing = useLoad([table === ""], (run, signal) => chooseTable(table === "", run, signal), () => takePrepared("listing"));
  const newest = listing.loading ? undefined : listing.data?.newest;
  useLayoutEffect(() => {
    if (table === "" && newest) amend({ table: newest });
  }, [table, newest]);

  if (table !== "") return <ExploreTable key={table} tables={listing.data?.tables ?? []} />;
  if (listing.error) return <Failure error={listing.error} retry={listing.retry} />;
  return listing.data?.tables.length === 0 ? <AddData first /> : <Loading />;
}

function ExploreTable({ tables }: { tables: Table[] }) {
  const { table, from, to, untimed, search, view } = usePlace();
  const described = useLoad([table], (_, signal) => describe(table, signal), () => takePrepared("source"));
  const whole = described.data;
  const source = useMemo(() => (whole && untimed ? { ...whole, time: undefined } : whole), [whole, untimed]);
  const asWritten = source?.time !== undefined && source.types.get(source.time) !== "timestamptz";
  useLayoutEffect(() => {
    zoneless.set(asWritten);
    return () => zoneless.set(false);
  }, [asWritten]);
  const unranged = from === "" && source?.time !== undefined;
  const found = useLoad([unranged], async (run) => (unranged ? ((await rangeWithRows(source, [], run)) ?? { from: "now-1h", to: "now" }) : undefined));
  const opening = found.loading ? undefined : found.data;
  const failed = described.error ? described : found;
  useLayoutEffect(() => {
    if (from === "" && opening) amend(opening);
  }, [from, opening]);

  // "now" stands still until the user asks for something else, so that the chart and the list show the same rows.
  const refreshed = useStore(refreshes);
  // eslint-disable-next-line react-hooks/exhaustive-deps -- each of these moves "now" on
  const range = useMemo(() => rangeOf(from, to, Date.now()), [from, to, search, view, refreshed]);
  const compiled = useMemo(() => {
    try {
      return source ? conditionsOf(source, search) : [];
    } catch (error) {
      return asError(error);
    }
  }, [source, search]);
  const problem = compiled instanceof Error ? compiled.message : "";
  const ready = source && (source.time === undefined || range);
  const scope = ready ? { source, range: source.time === undefined ? undefined : range, conditions: compiled instanceof Error ? [] : compiled } : undefined;

  return (
    <div class="explore">
      <QueryBar tables={tables} source={source} scope={scope} problem={problem} />
      {failed.error ? (
        <Failure error={failed.error} retry={failed.retry} />
      ) : (
        <div class="workspace">
          <Fields scope={scope} />
          <main class="view">
            {scope && whole?.time !== undefined && whole.kind !== "events" && view !== "tail" && <MissingTimes scope={scope} time={whole.time} />}
            {problem ? <BadSearch problem={problem} /> : scope ? <View scope={scope} /> : <Loading />}
          </main>
        </div>
      )}
    </div>
  );
}

function BadSearch({ problem }: { problem: string }) {
  return (
    <Empty icon="help" title="The search cannot be read">
      <p role="alert">{problem}</p>
      <button onClick={() => go({ search: "" })}>Clear the search</button>
    </Empty>
  );
}

function View({ scope }: { scope: Scope }) {
  const { view } = usePlace();
  const { range } = scope;
  switch (view) {
    case "events":
      return <Events scope={scope} />;
    case "series":
      return range ? <TimeSeries scope={{ ...scope, range }} /> : <Untimed source={scope.source} />;
    case "table":
      return <Groups scope={scope} />;
    case "distribution":
      return <Distribution scope={scope} />;
    case "patterns":
      return <Patterns scope={scope} />;
    case "tail":
      return <Tail scope={scope} />;
  }
}

function Untimed({ source }: { source: Source }) {
  return (
    <Empty icon="clock" title={`${source.name} has no times`}>
      <p>A time series needs a column of dates or times.</p>
      <button onClick={() => go({ view: "table" })}>Show a table instead</button>
    </Empty>
  );
}

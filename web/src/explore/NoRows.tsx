import { useState } from "preact/hooks";
import { query } from "../api/query";
import { asError } from "../api/useLoad";
import { go, usePlace } from "../navigation";
import type { Scope } from "../query/scope";
import { Link } from "../ui/controls";
import { Empty } from "../ui/states";
import { rangeWithRows } from "./opening";

/** Says that nothing matches, and offers the ways out. */
export function NoRows({ scope: { source, range, conditions } }: { scope: Scope }) {
  const { search } = usePlace();
  const [outcome, setOutcome] = useState({ search, text: "" });
  const said = outcome.search === search ? outcome.text : "";
  const say = (text: string) => setOutcome({ search, text });
  const look = async () => {
    say("Looking…");
    try {
      const found = await rangeWithRows(source, conditions, (sql) => query(sql, new AbortController().signal));
      say(found ? "" : "There are none at any time.");
      if (found) go(found);
    } catch (error) {
      say(asError(error).message);
    }
  };
  if (source.rows === 0 && source.stored) {
    return (
      <Empty icon="table" title={`${source.name} is empty`}>
        <Link class="button" to={{ page: "add" }}>Add data</Link>
      </Empty>
    );
  }
  return (
    <Empty title={search ? "Nothing matches" : range ? "No events in this time range" : "No rows"}>
      <p role="status">{said || (search ? `No event ${range ? "in this time range " : ""}matches the search. Words match whole: add * for a prefix.` : "")}</p>
      <div class="row">
        {range && !said && <button onClick={() => void look()}>Find a time that has some</button>}
        {search && <button onClick={() => go({ search: "" })}>Clear the search</button>}
      </div>
    </Empty>
  );
}

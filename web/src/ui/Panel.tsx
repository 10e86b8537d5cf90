import type { ComponentChildren } from "preact";
import type { Result } from "../api/query";
import type { Load } from "../api/useLoad";
import { bytes, duration, long, short } from "../format";
import { ShowSql } from "./ShowSql";
import { Failure, Loading, Warnings } from "./states";

/** What some queries cost, together. */
export function Cost({ results }: { results: Result[] }) {
  const stats = results.flatMap((result) => result.stats ?? []);
  if (stats.length === 0) return null;
  const total = (name: keyof (typeof stats)[number]) => stats.reduce((sum, each) => sum + each[name], 0);
  const rows = total("rows_scanned");
  return (
    <span class="cost" title={`${stats.length === 1 ? "One query" : `${stats.length} queries`} scanned ${long(rows)} rows and read ${bytes(total("bytes_read"))}`}>
      {duration(total("elapsed_ms"))} · {short(rows)} {rows === 1 ? "row" : "rows"} scanned
    </span>
  );
}

interface Props<T> {
  /** Names the region, and is its heading unless there is a title. */
  name: string;
  title?: ComponentChildren;
  load: Load<T>;
  tools?: ComponentChildren;
  class?: string;
  /** How many lines stand for it while it first loads. */
  lines?: number;
  /** Whether it reloads by itself, and so should not fade while it does. */
  live?: boolean;
  children: (data: T) => ComponentChildren;
}

/** A result, with its cost, SQL and warnings; or its state of loading or failure. */
export function Panel<T>({ name, title, load, tools, class: style = "", lines, live, children }: Props<T>) {
  const { data, error, results } = load;
  return (
    <section class={`panel ${style}`} aria-label={name} aria-busy={load.loading && !(live && data)}>
      <header>
        <h2>{title ?? name}</h2>
        {tools}
        <span class="spacer" />
        <Cost results={results} />
        {results.length > 0 && <ShowSql statements={results.map((result) => result.sql)} />}
      </header>
      <Warnings warnings={results.flatMap((result) => result.warnings)} />
      <div class="body">{error ? <Failure error={error} retry={load.retry} /> : data === undefined ? <Loading lines={lines} /> : children(data)}</div>
    </section>
  );
}

import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { textOf } from "../api/json";
import { query, type Result } from "../api/query";
import { ApiError } from "../api/request";
import { describeAll, listTables } from "../api/tables";
import { asError, useLoad } from "../api/useLoad";
import { short } from "../format";
import { go, usePlace } from "../navigation";
import { identifier } from "../query/quote";
import { column, type Source } from "../query/source";
import { keep, recall } from "../store";
import { Icon } from "../ui/Icon";
import { Item } from "../ui/Popover";
import { vouched } from "../ui/ShowSql";
import { Empty, Failure, Loading } from "../ui/states";
import { Editor } from "./Editor";
import { onlyReads } from "./reading";
import { ResultView } from "./ResultView";
import { SaveButton, SavedList } from "./Saved";

/** Servers and proxies refuse much longer URLs. */
const maxInUrl = 30_000;

type Outcome =
  | { kind: "idle" | "canceled" }
  | { kind: "running"; since: number }
  | { kind: "done"; result: Result; at: number }
  | { kind: "failed"; error: Error; sql: string };

function starter(source: Source): string {
  return `SELECT *\nFROM ${identifier(source.name)}${source.time === undefined ? "" : `\nORDER BY ${column(source, source.time)} DESC`}\nLIMIT 100`;
}

export function SqlPage() {
  const { sql: linked } = usePlace();
  const [text, setText] = useState(linked || (recall("sessionStorage", "draft") ?? ""));
  const [outcome, setOutcome] = useState<Outcome>({ kind: "idle" });
  const [writes, setWrites] = useState(0);
  const running = useRef<AbortController | null>(null);
  const own = useRef<string | null>(null);
  const catalog = useLoad([writes], async (run, signal) => {
    const system = run("SELECT 'varve.' || table_name FROM information_schema.tables WHERE table_schema = 'varve'");
    const [tables, { rows }] = await Promise.all([listTables(signal).then((listed) => describeAll(listed, signal)), system]);
    return { tables: tables.sort((a, b) => a.name.localeCompare(b.name)), system: rows.map(([name]) => textOf(name)) };
  });
  const schema = catalog.data ?? { tables: [], system: [] };

  const execute = useCallback(async (sql: string) => {
    running.current?.abort();
    const { signal } = (running.current = new AbortController());
    setOutcome({ kind: "running", since: Date.now() });
    try {
      setOutcome({ kind: "done", result: await query(sql, signal), at: performance.now() });
      if (!onlyReads(sql)) setWrites((n) => n + 1);
    } catch (error) {
      if (!signal.aborted) setOutcome({ kind: "failed", error: asError(error), sql });
    }
  }, []);
  const show = (sql: string, run: boolean) => {
    if (sql.trim() === "") return;
    own.current = new URLSearchParams({ sql }).toString().length <= maxInUrl ? sql : "";
    setText(sql);
    go({ sql: own.current });
    if (run) void execute(sql);
    else setOutcome({ kind: "idle" });
  };
  const cancel = () => {
    running.current?.abort();
    setOutcome({ kind: "canceled" });
  };

  // The URL changed by a link or the back button.
  useEffect(() => {
    if (own.current === linked) return;
    own.current = linked;
    running.current?.abort();
    if (linked !== "") setText(linked);
    if (vouched.has(linked) || onlyReads(linked)) void execute(linked);
    else setOutcome({ kind: "idle" });
  }, [linked, execute]);
  useEffect(() => () => running.current?.abort(), []);
  useEffect(() => void keep("sessionStorage", "draft", text), [text]);

  const position = outcome.kind === "failed" && outcome.sql === text && outcome.error instanceof ApiError ? outcome.error.position : undefined;
  const run = () => outcome.kind !== "running" && show(text, true);
  return (
    <div class="workspace">
      <aside class="fields library">
        <SavedList sql={text} onOpen={(sql) => show(sql, onlyReads(sql))} />
        <section aria-label="Tables">
          <h2>Tables</h2>
          {catalog.error && <p class="problem" role="alert">{catalog.error.message}</p>}
          {!catalog.data && catalog.loading && <Loading lines={3} />}
          {catalog.data?.tables.length === 0 && <p class="muted">There are none yet.</p>}
          {schema.tables.map((table) => (
            <Item key={table.name} icon="table" note={table.kind === "view" ? "view" : short(table.rows)} onClick={() => show(starter(table), true)}>{table.name}</Item>
          ))}
        </section>
      </aside>
      <main class="view">
        <section class="panel" aria-label="Editor">
          <header>
            {outcome.kind === "running" ? (
              <button class="run" onClick={cancel}><Icon name="stop" />Cancel</button>
            ) : (
              <button class="run primary" disabled={text.trim() === ""} onClick={run}><Icon name="play" />Run</button>
            )}
            <SaveButton sql={text} />
            <span class="spacer" />
            <span class="muted"><kbd>Ctrl+Enter</kbd> runs · <kbd>Ctrl+Space</kbd> completes</span>
          </header>
          <Editor text={text} schema={schema} onChange={setText} onRun={run} flaw={position && outcome.kind === "failed" ? { position, message: outcome.error.message } : undefined} />
        </section>
        {outcome.kind === "done" ? (
          <ResultView key={outcome.at} result={outcome.result} />
        ) : (
          <section class="panel grow" aria-label="Result"><div class="body"><Unfinished outcome={outcome} held={linked !== "" && linked === text} /></div></section>
        )}
      </main>
    </div>
  );
}

function Unfinished({ outcome, held }: { outcome: Outcome; held: boolean }) {
  const [, setNow] = useState(0);
  useEffect(() => {
    const timer = outcome.kind === "running" ? setInterval(() => setNow(Date.now()), 100) : undefined;
    return () => clearInterval(timer);
  }, [outcome]);
  switch (outcome.kind) {
    case "running":
      return <Empty icon="clock" title="Running"><p>{((Date.now() - outcome.since) / 1000).toFixed(1)} s</p></Empty>;
    case "canceled":
      return <Empty icon="stop" title="Canceled"><p>A write that had already been committed stays.</p></Empty>;
    case "failed": {
      const { error, sql } = outcome;
      const lines = error instanceof ApiError && error.position ? Array.from(sql).slice(0, error.position).join("").split("\n") : undefined;
      return <Failure error={new Error(error.message)} title={lines ? `Error in line ${lines.length}, column ${Array.from(lines.at(-1) ?? "").length}` : "The query failed"} />;
    }
    default:
      return held ? (
        <Empty icon="warning" title="This has not been run"><p>It may change data. Read it, and press Run if you mean it.</p></Empty>
      ) : (
        <Empty icon="code" title="Write a query, or pick a table"><p>Varve speaks PostgreSQL's SQL. Every view of the explorer also shows its own, to start from.</p></Empty>
      );
  }
}

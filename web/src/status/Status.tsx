import { useLoad, useTicks } from "../api/useLoad";
import { ago, bytes, counted, duration, long, percent } from "../format";
import { second } from "../query/time";
import { Link } from "../ui/controls";
import { Panel } from "../ui/Panel";
import { Empty, Warnings } from "../ui/states";
import { Ingest } from "./Ingest";
import { recordsOf, type Row } from "./records";

export function Status() {
  return (
    <main class="page status">
      <Ingest />
      <Tables />
      <Jobs />
    </main>
  );
}

const when = (millis: number) => (Number.isNaN(millis) ? "–" : ago(millis));

const tableQueries = [
  `SELECT t.name, t.kind, t.rows, t.bytes, t.fragments, t.backlog, f.raw_bytes, f.oldest, f.newest
FROM varve.tables t
LEFT JOIN (SELECT table_name, sum(raw_bytes) AS raw_bytes, min(min_time) AS oldest, max(max_time) AS newest FROM varve.fragments GROUP BY 1) f ON f.table_name = t.name
ORDER BY 1`,
  "SELECT table_name, policy, column_name, setting FROM varve.retention",
  "SELECT name, source, query, ready, rows_read, rows_to_read FROM varve.rollups ORDER BY 1",
  "SELECT table_name, count(*) AS fragments FROM varve.damage GROUP BY 1",
];

function spellPolicy(policy: Row): string {
  const prefix = policy.text("column_name") ? `${policy.text("column_name")}: ` : policy.text("policy") === "retention_size" ? "at most " : "";
  return prefix + policy.text("setting");
}

function Tables() {
  const load = useLoad([useTicks(7 * second)], async (run) => (await Promise.all(tableQueries.map((sql) => run(sql)))).map(recordsOf));
  return (
    <Panel name="Tables" live load={load} lines={4}>
      {([tables = [], policies = [], rollups = [], damage = []]) =>
        tables.length === 0 ? (
          <Empty icon="table" title="No tables yet"><Link class="button" to={{ page: "add" }}>Add data</Link></Empty>
        ) : (
          <>
            <Warnings warnings={damage.map((each) => `${each.text("table_name")} has ${counted(each.number("fragments"), "damaged fragment")}; see varve.damage.`)} />
            <table class="grid">
              <thead>
                <tr>
                  <th>Table</th><th>Kind</th>
                  <th class="number">Rows</th><th class="number">Size</th>
                  <th class="number" title="The size of the values, over that of their fragments">Compression</th>
                  <th class="number" title="In brackets, those that await compaction">Fragments</th>
                  <th>Oldest</th><th>Newest</th><th>Retention</th><th>Rollups</th>
                </tr>
              </thead>
              <tbody>
                {tables.map((table) => {
                  const [name, kind, size] = [table.text("name"), table.text("kind"), table.number("bytes")];
                  const stored = (text: string) => (kind === "view" ? "–" : text);
                  const own = rollups.filter((each) => each.text("source") === name);
                  return (
                    <tr key={name}>
                      <th scope="row">{kind === "index" ? name : <Link to={{ page: "explore", view: "events", table: name, from: "", to: "" }}>{name}</Link>}</th>
                      <td class="muted">{kind}</td>
                      <td class="number">{stored(long(table.number("rows")))}</td>
                      <td class="number">{stored(bytes(size))}</td>
                      <td class="number">{size > 0 ? `${(table.number("raw_bytes") / size).toFixed(1)}×` : "–"}</td>
                      <td class="number">{stored(long(table.number("fragments")))}{table.number("backlog") > 0 && <span class="muted"> ({long(table.number("backlog"))})</span>}</td>
                      <td>{kind === "events" ? when(table.time("oldest")) : "–"}</td>
                      <td>{kind === "events" ? when(table.time("newest")) : "–"}</td>
                      <td class="wrap">{policies.filter((each) => each.text("table_name") === name).map(spellPolicy).join("; ") || <span class="muted">{stored("keeps all")}</span>}</td>
                      <td class="wrap">
                        {own.length === 0 && <span class="muted">–</span>}
                        {own.map((rollup) => (
                          <span key={rollup.text("name")} class="badge" title={rollup.text("query")}>
                            {rollup.text("name")}
                            {rollup.text("ready") !== "true" && `, ${percent(rollup.number("rows_read") / (rollup.number("rows_to_read") || 1))} filled`}
                          </span>
                        ))}
                      </td>
                    </tr>
                  );
                })}
              </tbody>
            </table>
          </>
        )
      }
    </Panel>
  );
}

function Jobs() {
  const load = useLoad([useTicks(5 * second)], async (run) => recordsOf(await run("SELECT *\nFROM varve.jobs\nORDER BY state = 'failing' DESC, job, table_name")));
  return (
    <Panel name="Jobs" live load={load} lines={4}>
      {(jobs) =>
        jobs.length === 0 ? (
          <Empty icon="clock" title="No job has run on this node yet" />
        ) : (
          <table class="grid">
            <thead>
              <tr>
                <th>Job</th><th>Table</th><th>State</th><th class="number">Steps</th><th class="number">Time spent</th><th>Last run</th><th class="number">Failures</th><th>Last error</th>
              </tr>
            </thead>
            <tbody>
              {jobs.map((job) => (
                <tr key={`${job.text("job")} ${job.text("table_name")}`}>
                  <th scope="row">{job.text("job")}</th>
                  <td>{job.text("table_name") || <span class="muted">all</span>}</td>
                  <td><span class={`level ${{ failing: "error", idle: "debug" }[job.text("state")] ?? "info"}`}>{job.text("state")}</span></td>
                  <td class="number">{long(job.number("steps"))}</td>
                  <td class="number">{duration(job.number("seconds") * second)}</td>
                  <td>{when(job.time("last_run"))}</td>
                  <td class="number">{long(job.number("failures"))}</td>
                  <td class="wrap">{job.text("last_error") || <span class="muted">–</span>}</td>
                </tr>
              ))}
            </tbody>
          </table>
        )
      }
    </Panel>
  );
}

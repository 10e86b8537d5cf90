import { useEffect, useState } from "preact/hooks";
import { ApiError, request, tablePath, token } from "../api/request";
import { listTables } from "../api/tables";
import { asError, refresh, useLoad, useTicks } from "../api/useLoad";
import { bytes, counted } from "../format";
import { Copy, Link, Segments } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Warnings } from "../ui/states";

interface Receipt {
  accepted: number;
  malformed: number;
  dropped: number;
  format: string;
  time_field?: string;
  warnings: string[];
}

type Upload = { file: File; table: string } & ({ step: "naming" | "sending" } | { step: "failed"; error: Error } | { step: "done"; receipt: Receipt });

/** A name that SQL takes without quotes. */
function tableFor(file: File): string {
  return file.name.toLowerCase().replace(/\..*/, "").replace(/[^a-z0-9]+/g, "_").replace(/^[_\d]+|_$/g, "").slice(0, 63) || "logs";
}

async function send(file: File, table: string, options: Record<string, string>): Promise<Receipt> {
  const format = /\.(csv|tsv)(\.gz|\.zst)?$/i.exec(file.name)?.[1]?.toLowerCase();
  const query = new URLSearchParams({ ...(format && { format }), ...options });
  // What a browser takes a file's type to be is less sure than what the server sees in it.
  const headers = { "Content-Type": "application/octet-stream" };
  return (await (await request(`${tablePath(table)}/events?${query.toString()}`, { method: "POST", body: file, headers })).json()) as Receipt;
}

/** How to send data, and a place to drop a file. first is for a server that has none: the page moves on when some arrives. */
export function AddData({ first = false }: { first?: boolean }) {
  const [upload, setUpload] = useState<Upload>();
  const [over, setOver] = useState(false);
  const tables = useLoad([useTicks(2000)], (_, signal) => listTables(signal)).data;
  const arrived = first && !upload && tables !== undefined && tables.length > 0;
  useEffect(() => {
    if (arrived) refresh();
  }, [arrived]);

  const start = (file: File, table: string, options: Record<string, string> = {}) => {
    setUpload({ file, table, step: "sending" });
    send(file, table, options).then(
      (receipt) => setUpload({ file, table, step: "done", receipt }),
      (error: unknown) => setUpload({ file, table, step: "failed", error: asError(error) }),
    );
  };
  const take = (file: File | undefined) => {
    if (!file || upload?.step === "sending") return;
    // Only a table that exists is worth a question.
    const table = tableFor(file);
    const ask = () => setUpload({ file, table, step: "naming" });
    listTables().then((listed) => (listed.some((each) => each.name === table) ? ask() : start(file, table)), ask);
  };
  const drag = (event: DragEvent) => {
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer?.files[0]);
  };
  return (
    <main class="page" onDragOver={drag} onDragLeave={drag} onDrop={drag}>
      <div class="narrow">
        <h1>{first ? "There is no data here yet" : "Add data"}</h1>
        <p class="lead">A table appears on its first write, and needs no schema.</p>
        <label class={over ? "drop over" : "drop"}>
          <span class="emblem"><Icon name="upload" /></span>
          <b>Drop a file here, or click to choose one</b>
          <span class="muted">JSON, CSV or a log of any usual format, also compressed. Up to 64 MiB by default.</span>
          <input
            type="file"
            aria-label="Choose a file"
            onChange={({ currentTarget: input }) => {
              take(input.files?.[0]);
              input.value = "";
            }}
          />
        </label>
        {upload && <Progress upload={upload} exists={tables?.some((each) => each.name === upload.table) ?? false} rename={(table) => setUpload({ ...upload, table })} start={start} />}
        <Recipes />
        {first && !upload && <p class="waiting muted"><span class="pulse on" />Waiting for the first event. To look around first, run <code>varve serve --demo</code>.</p>}
      </div>
    </main>
  );
}

interface ProgressProps {
  upload: Upload;
  exists: boolean;
  rename: (table: string) => void;
  start: (file: File, table: string, options?: Record<string, string>) => void;
}

function Progress({ upload, exists, rename, start }: ProgressProps) {
  const { file, table } = upload;
  if (upload.step === "sending") return <p class="card upload" role="status"><span class="pulse on" />Loading {file.name}, {bytes(file.size)}…</p>;
  if (upload.step === "done") {
    const { accepted, malformed, dropped, format, time_field: time, warnings } = upload.receipt;
    return (
      <div class="card">
        <div class="upload" role="status">
          <span>
            <b>{counted(accepted, "event")} stored in {table}.</b> Read as {format}{time && `, with times from ${time}`}.
            {malformed > 0 && ` ${counted(malformed, "line")} kept as text.`}
            {dropped > 0 && ` ${dropped} dropped.`}
          </span>
          <span class="spacer" />
          {accepted > 0 && <Link class="button primary" to={{ page: "explore", view: "events", table, from: "", to: "", search: "" }}>Explore {table}</Link>}
        </div>
        <Warnings warnings={warnings} />
      </div>
    );
  }
  const error = upload.step === "failed" ? upload.error : undefined;
  const ambiguous = error instanceof ApiError && error.code === "ambiguous_date";
  const submit = (event: Event) => {
    event.preventDefault();
    start(file, table);
  };
  return (
    <div class="card">
      <form class="upload" onSubmit={submit}>
        <span class="clip">Load <b>{file.name}</b> into</span>
        <input aria-label="Table" required value={table} onInput={(event) => rename(event.currentTarget.value)} />
        <span class="spacer" />
        {ambiguous ? (
          <>
            <button type="button" onClick={() => start(file, table, { date_order: "dmy" })}>Day first</button>
            <button type="button" onClick={() => start(file, table, { date_order: "mdy" })}>Month first</button>
          </>
        ) : (
          <button class="primary">{exists ? "Add to the table" : "Load"}</button>
        )}
      </form>
      {error && <p class="problem upload" role="alert">{error.message}{file.size > 64 << 20 && " For a file of this size, use varve load."}</p>}
    </div>
  );
}

function Recipes() {
  const base = new URL(".", location.href).href.slice(0, -1);
  // The token itself is never put on the page.
  const withToken = (text: string) => (token.value === null ? "" : text);
  const recipes: Record<string, string> = {
    curl: `curl ${base}/api/v1/tables/logs/events \\\n${withToken('  -H "Authorization: Bearer $VARVE_TOKEN" \\\n')}  -d '{"level": "info", "service": "web", "message": "hello"}'`,
    Files: `varve load logs app.log.gz --url ${base}\nvarve load logs --follow '/var/log/*.log' --url ${base}${withToken("\n# with the token in VARVE_TOKEN")}`,
    OpenTelemetry: `export OTEL_EXPORTER_OTLP_ENDPOINT=${base}\nexport OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf${withToken('\nexport OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20$VARVE_TOKEN"')}`,
    Prometheus: `remote_write:\n  - url: ${base}/api/v1/write${withToken("\n    authorization: {credentials_file: /etc/prometheus/varve-token}")}`,
    Shippers: `Elasticsearch  ${base}\nLoki           ${base}/loki/api/v1/push\nDatadog        ${base}/api/v2/logs\nSplunk HEC     ${base}/services/collector`,
  };
  const [chosen, choose] = useState("curl");
  const recipe = recipes[chosen] ?? "";
  return (
    <section class="recipes" aria-label="Ways to send">
      <div class="row">
        <h2>Or send it</h2>
        <span class="spacer" />
        <Segments label="Sender" value={chosen} onChange={choose} options={Object.keys(recipes).map((name) => [name, name])} />
      </div>
      <div class="snippet">
        <pre>{recipe}</pre>
        <div class="row"><Copy text={() => recipe} /></div>
      </div>
    </section>
  );
}

import { useEffect, useState } from "preact/hooks";
import { request } from "../api/request";
import { asError } from "../api/useLoad";
import { Icon } from "./Icon";
import { Dropdown, Item } from "./Popover";

const formats = [["CSV", "csv", "text/csv"], ["NDJSON", "ndjson", "application/x-ndjson"], ["Parquet", "parquet", "application/vnd.apache.parquet"]] as const;

async function download(sql: string, file: string, type: string, signal: AbortSignal): Promise<void> {
  const response = await request("query", { method: "POST", body: JSON.stringify({ sql }), headers: { Accept: type }, signal });
  const blob = await response.blob().catch(() => Promise.reject(new Error("The export broke off before its end, and nothing was saved.")));
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: file });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Runs a query again, and saves all of its result. */
export function Export({ sql, name, note }: { sql: string; name: string; note?: string }) {
  return (
    <Dropdown label="Export" class="quiet" face={<><Icon name="download" />Export</>}>
      {(close) => (
        <>
          {note && <p class="subject muted">{note}</p>}
          <Formats sql={sql} name={name} done={close} />
        </>
      )}
    </Dropdown>
  );
}

function Formats({ sql, name, done }: { sql: string; name: string; done: () => void }) {
  const [control] = useState(() => new AbortController());
  const [progress, setProgress] = useState<"running" | Error>();
  useEffect(() => () => control.abort(), [control]);
  const start = (ending: string, type: string) => {
    if (progress === "running") return;
    setProgress("running");
    download(sql, `${name}.${ending}`, type, control.signal).then(done, (error: unknown) => setProgress(asError(error)));
  };
  return (
    <>
      {formats.map(([label, ending, type]) => <Item key={label} onClick={() => start(ending, type)}>{label}</Item>)}
      {progress === "running" && <p class="muted" role="status">Exporting. Close this to cancel.</p>}
      {progress instanceof Error && <p class="problem" role="alert">{progress.message}</p>}
    </>
  );
}

import { useState } from "preact/hooks";
import { caller } from "../api/request";
import { keep, recall, Store, useStore } from "../store";
import { IconButton } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Dropdown, Item } from "../ui/Popover";

interface SavedQuery {
  name: string;
  sql: string;
}

const changes = new Store(0);
addEventListener("storage", () => changes.set(changes.value + 1));

/** Saved queries are in this browser, for each tenant apart. They are read afresh each time, since another tab may have added one. */
function useSaved(): [SavedQuery[], (queries: SavedQuery[]) => boolean] {
  const key = `saved.${useStore(caller)?.tenant ?? "default"}`;
  useStore(changes);
  let queries: SavedQuery[];
  try {
    queries = (JSON.parse(recall("localStorage", key) ?? "[]") as Partial<SavedQuery>[]).map(({ name = "", sql = "" }) => ({ name, sql }));
  } catch {
    queries = [];
  }
  const save = (next: SavedQuery[]) => {
    const kept = keep("localStorage", key, JSON.stringify(next));
    changes.set(changes.value + 1);
    return kept;
  };
  return [queries, save];
}

export function SavedList({ sql, onOpen }: { sql: string; onOpen: (sql: string) => void }) {
  const [queries, save] = useSaved();
  return (
    <section aria-label="Saved queries">
      <h2>Saved queries</h2>
      {queries.length === 0 && <p class="muted">Those that you save are kept in this browser.</p>}
      {queries.map((each) => (
        <div key={each.name} class="top-value">
          <Item icon="save" chosen={each.sql === sql} onClick={() => onOpen(each.sql)}>{each.name}</Item>
          <IconButton icon="close" label={`Delete ${each.name}`} onClick={() => confirm(`Delete the saved query “${each.name}”?`) && save(queries.filter((other) => other !== each))} />
        </div>
      ))}
    </section>
  );
}

export function SaveButton({ sql }: { sql: string }) {
  const [queries, save] = useSaved();
  const [name, setName] = useState("");
  const [refused, setRefused] = useState(false);
  const others = queries.filter((each) => each.name !== name.trim());
  return (
    <Dropdown label="Save the query" class="quiet" face={<><Icon name="save" />Save</>}>
      {(close) => (
        <form
          class="row"
          onSubmit={(event) => {
            event.preventDefault();
            const kept = save([...others, { name: name.trim(), sql }].sort((a, b) => a.name.localeCompare(b.name)));
            setRefused(!kept);
            if (kept) close();
          }}
        >
          <input aria-label="Name" placeholder="Name" required pattern=".*\S.*" maxLength={100} value={name} onInput={(event) => setName(event.currentTarget.value)} />
          <button class="primary">{others.length < queries.length ? "Replace" : "Save"}</button>
          {refused && <p class="problem" role="alert">The browser would not keep it.</p>}
        </form>
      )}
    </Dropdown>
  );
}

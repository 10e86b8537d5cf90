import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Copy, Link } from "./controls";
import { Dialog } from "./Dialog";
import { Icon } from "./Icon";

/** Statements that this page has made or run. The editor runs them without being asked. */
export const vouched = new Set<string>();

export function ShowSql({ statements, heading }: { statements: string[]; heading?: ComponentChildren }) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <button class="quiet" title="Show the SQL behind this" onClick={() => setOpen(true)}>
        <Icon name="code" />
        SQL
      </button>
      {open && (
        <Dialog title="The SQL behind this" size="wide" tools={heading} onClose={() => setOpen(false)}>
          {[...new Set(statements)].map((sql) => (
            <div key={sql} class="snippet">
              <pre>{sql}</pre>
              <div class="row">
                <Link class="button" to={{ page: "sql", sql }} onFollow={() => vouched.add(sql)}>
                  Open in the editor
                </Link>
                <Copy text={() => sql} />
              </div>
            </div>
          ))}
        </Dialog>
      )}
    </>
  );
}

import type { ComponentChildren } from "preact";
import { ApiError } from "../api/request";
import { Icon, type IconName } from "./Icon";
import { ShowSql } from "./ShowSql";

export function Loading({ lines = 8 }: { lines?: number }) {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      {Array.from({ length: lines }, (_, i) => <span key={i} />)}
    </div>
  );
}

export function Empty({ icon = "search", title, children }: { icon?: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="state">
      <span class="emblem">
        <Icon name={icon} />
      </span>
      <h3>{title}</h3>
      {children}
    </div>
  );
}

const titles: Record<string, string> = { unreachable: "No connection", time_limit: "The query took too long", busy: "The server is busy" };

export function Failure({ error, title, retry }: { error: Error; title?: string; retry?: () => void }) {
  const known = error instanceof ApiError ? error : undefined;
  return (
    <div class="state failed" role="alert">
      <span class="emblem">
        <Icon name="warning" />
      </span>
      <h3>{title ?? titles[known?.code ?? ""] ?? (known?.sql ? "The query failed" : "This could not be shown")}</h3>
      <p>{error.message}</p>
      <div class="row">
        {retry && <button onClick={retry}>Try again</button>}
        {known?.sql && <ShowSql statements={[known.sql]} />}
      </div>
    </div>
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  return (
    <>
      {[...new Set(warnings)].map((warning) => (
        <p key={warning} class="warning" role="status">
          <Icon name="warning" />
          {warning}
        </p>
      ))}
    </>
  );
}

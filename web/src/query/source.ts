import { identifier, literal } from "./quote";

export interface Field {
  name: string;
  type: string;
}

export interface Description {
  name: string;
  kind: string;
  rows: number;
  fields: Field[];
  more_fields: boolean;
}

/** A table, with the fields that play the usual parts, where it has them. */
export interface Source extends Description {
  types: Map<string, string>;
  /** Whether it is a table, and not a view. */
  stored: boolean;
  time?: string;
  message?: string;
  level?: string;
  service?: string;
  host?: string;
  trace?: string;
  span?: string;
  /** The number whose distribution is shown first. */
  amount?: string;
  hasSpans: boolean;
}

export function isNumeric(type: string | undefined): boolean {
  return type === "bigint" || type === "double precision" || type === "numeric";
}

export function isTime(type: string | undefined): boolean {
  return type === "timestamptz" || type === "timestamp" || type === "date";
}

export function sourceOf(table: Description): Source {
  const types = new Map(table.fields.map((field) => [field.name, field.type]));
  const first = (...names: string[]) => names.find((name) => types.has(name));
  const numbers = table.fields.filter((field) => isNumeric(field.type)).map((field) => field.name);
  const hasSpans = ["trace_id", "span_id", "name", "duration_ms"].every((name) => types.has(name)) && (types.has("kind") || types.has("parent_span_id"));
  return {
    ...table,
    types,
    hasSpans,
    stored: table.kind === "events" || table.kind === "declared",
    time: isTime(types.get("timestamp")) ? "timestamp" : table.fields.find((field) => isTime(field.type))?.name,
    message: first("message", "msg", "body", "log", "line", "text") ?? (hasSpans ? "name" : undefined),
    level: first("level", "severity", "log.level", "severity_text", "loglevel") ?? (hasSpans ? first("status") : undefined),
    service: first("service", "service.name", "app", "application", "container"),
    host: first("host", "hostname", "host.name", "pod"),
    trace: first("trace_id", "traceId", "trace.id", "traceid"),
    span: first("span_id", "spanId", "span.id", "spanid"),
    amount: numbers.find((name) => /duration|latency|elapsed|(^|[_.])ms$|^value$|amount/i.test(name)) ?? numbers.find((name) => !/(^|[_.])id$/.test(name)) ?? numbers[0],
  };
}

/** The SQL that reads a field. */
export function column(source: Source, name: string): string {
  const nameable = source.types.has(name) && name !== "" && !name.includes("\0");
  return nameable || !source.stored ? identifier(name) : `field(${literal(name)})`;
}

/** The SQL to group by a field. In a mixed one, 200 and "200" look the same and a filter takes both, so they are one group. */
export function groupColumn(source: Source, name: string): string {
  return column(source, name) + (source.types.get(name) === "mixed" ? "::text" : "");
}

export function timeColumn(source: Source): string {
  const name = source.time ?? "timestamp";
  return column(source, name) + (source.types.get(name) === "timestamptz" ? "" : "::timestamptz");
}

/** The SQL that counts events, of which a sampled row stands for several. */
export function countOf(source: Source): string {
  return source.kind === "events" ? "sum(_weight)" : "count(*)";
}

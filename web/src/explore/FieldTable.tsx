import { stringify, textOf, type JsonObject } from "../api/json";
import type { Source } from "../query/source";
import { shorten, Value } from "../ui/Value";

const maxRows = 1000;

/** The fields of one event or span, each with a value to filter by. */
export function FieldTable({ source, fields }: { source: Source; fields: JsonObject }) {
  const entries = Object.entries(fields);
  return (
    <dl class="field-table">
      {entries.slice(0, maxRows).map(([name, value]) => (
        <div key={name}>
          <dt title={source.types.get(name)}>{name}</dt>
          <dd>
            <Value source={source} field={name} value={value}>
              {value === "" || value === null ? undefined : shorten(typeof value === "object" ? stringify(value, "  ") : textOf(value), 20_000)}
            </Value>
          </dd>
        </div>
      ))}
      {entries.length > maxRows && <p class="muted">Its JSON has {entries.length - maxRows} more fields.</p>}
    </dl>
  );
}

import { numberOf } from "../api/json";
import { useLoad } from "../api/useLoad";
import { counted } from "../format";
import { usePlace } from "../navigation";
import { rowsOf, type Scope } from "../query/scope";
import { column } from "../query/source";
import { Link } from "../ui/controls";
import { Icon } from "../ui/Icon";

/** Says how many matching rows no time range can hold, and offers to do without one. */
export function MissingTimes({ scope: { source, conditions }, time }: { scope: Scope; time: string }) {
  const { untimed } = usePlace();
  const sql = `SELECT count(*)\n${rowsOf({ source, conditions }, `${column(source, time)} IS NULL`)}`;
  const { data: missing } = useLoad([sql, untimed], async (run) => (untimed ? 0 : numberOf((await run(sql)).rows[0]?.[0])));
  if (!untimed && !missing) return null;
  return (
    <p class="warning" role="status">
      <Icon name="clock" />
      {untimed ? "All rows are shown, whatever their time." : `No time range holds the ${counted(missing ?? 0, "row")} without ${time}.`}
      <Link to={{ untimed: !untimed }}>{untimed ? "Use a time range" : "Show all rows"}</Link>
    </p>
  );
}

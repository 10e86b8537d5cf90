import { useState } from "preact/hooks";
import { period, stamp } from "../format";
import { go, usePlace } from "../navigation";
import { parseLength, rangeOf, spellLength, spellRange, type Range } from "../query/time";
import { IconButton } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { useKeys } from "../ui/keys";
import { Dropdown, Item } from "../ui/Popover";

const presets = ["5m", "15m", "1h", "3h", "6h", "24h", "3d", "7d", "30d", "365d"];

function last(length: string): string {
  return `Last ${length === "24h" ? "24 hours" : spellLength(parseLength(length) ?? 0).replace(/^1 /, "")}`;
}

export function RangePicker({ range }: { range: Range }) {
  const { from, to, utc } = usePlace();
  const length = range.to - range.from;
  const shift = (by: number) => go(spellRange({ from: range.from + by, to: range.to + by }));
  const [earlier, later] = [() => shift(-length / 2), () => shift(length / 2)];
  const zoomOut = () => {
    const end = Math.min(range.to + length / 2, Math.max(range.to, Date.now()));
    go(spellRange({ from: end - 2 * length, to: end }));
  };
  useKeys({ "[": earlier, "]": later, z: zoomOut });
  const name = to === "now" && from.startsWith("now-") ? last(from.slice(4)) : period(range, utc);
  return (
    <div class="joined">
      <IconButton icon="left" label="Earlier" onClick={earlier} />
      <Dropdown label={`Time range: ${name}`} class="quiet" face={<><Icon name="clock" />{name}{utc && <span class="muted">UTC</span>}<Icon name="down" /></>}>
        {(close) => (
          <Choices
            range={range}
            onPick={(picked) => {
              close();
              go(picked);
            }}
          />
        )}
      </Dropdown>
      <IconButton icon="right" label="Later" onClick={later} />
      <IconButton icon="zoomOut" label="Zoom out" onClick={zoomOut} />
    </div>
  );
}

function Choices({ range, onPick }: { range: Range; onPick: (range: { from: string; to: string }) => void }) {
  const state = usePlace();
  const initial = (end: "from" | "to") => (state[end].startsWith("now") ? state[end] : stamp(range[end], state.utc).replace(".000", ""));
  const [from, setFrom] = useState(initial("from"));
  const [to, setTo] = useState(initial("to"));
  const typed = rangeOf(from.trim(), to.trim(), Date.now(), state.utc);
  const apply = (event: Event) => {
    event.preventDefault();
    const end = (text: string, fixed: string) => (text.startsWith("now") ? text : fixed);
    if (typed) onPick({ from: end(from.trim(), spellRange(typed).from), to: end(to.trim(), spellRange(typed).to) });
  };
  return (
    <div class="ranges">
      <div>
        {presets.map((length) => (
          <Item key={length} chosen={state.from === `now-${length}` && state.to === "now"} onClick={() => onPick({ from: `now-${length}`, to: "now" })}>
            {last(length)}
          </Item>
        ))}
      </div>
      <form onSubmit={apply}>
        <label>From<input value={from} spellcheck={false} onInput={(event) => setFrom(event.currentTarget.value)} /></label>
        <label>To<input value={to} spellcheck={false} onInput={(event) => setTo(event.currentTarget.value)} /></label>
        <p class={typed ? "muted" : "problem"}>
          Write <code>2026-06-15 12:00</code> in {state.utc ? "UTC" : "local time"}, <code>now</code> or <code>now-90m</code>. From must come before To.
        </p>
        <button class="primary" disabled={!typed}>Apply</button>
      </form>
    </div>
  );
}

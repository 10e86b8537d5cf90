import { useEffect } from "preact/hooks";
import { pending, refresh } from "../api/useLoad";
import { amend, current, usePlace } from "../navigation";
import { second } from "../query/time";
import { IconButton } from "../ui/controls";

const interval = 10 * second;

/** Whether a refresh would move something that the user is looking into. */
function isReading(): boolean {
  const scrolled = [...document.querySelectorAll(".panel > .body:has(.events)")].some((body) => body.scrollTop > 0);
  return scrolled || current.value.event !== "" || current.value.selection !== null || document.querySelector("dialog[open], .popover, .brush .selection") !== null;
}

/** moving says that the view's range ends now, so that it can be kept up to date. */
export function RefreshChoice({ moving }: { moving: boolean }) {
  const { auto } = usePlace();
  useEffect(() => {
    if (!auto || !moving) return;
    const timer = setInterval(() => {
      if (!document.hidden && pending.value === 0 && !isReading()) refresh();
    }, interval);
    return () => clearInterval(timer);
  }, [auto, moving]);
  return (
    <div class="joined">
      <IconButton icon="refresh" label="Refresh" onClick={refresh} />
      {moving && <button class="quiet" aria-pressed={auto} title={`Refresh every ${interval / second} seconds`} onClick={() => amend({ auto: !auto })}>Auto</button>}
    </div>
  );
}

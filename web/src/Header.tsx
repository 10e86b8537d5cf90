import { useEffect, useState } from "preact/hooks";
import { caller, signOut, token } from "./api/request";
import { pending } from "./api/useLoad";
import logo from "./icon.svg";
import { current, setZone, usePlace, zoneless } from "./navigation";
import { rangeOf, spellRange } from "./query/time";
import { encode } from "./state";
import { useStore } from "./store";
import { dark, toggleTheme } from "./theme";
import { Copy, IconButton, Link, Segments } from "./ui/controls";
import { Dialog } from "./ui/Dialog";
import { useKeys } from "./ui/keys";

const sections = [["explore", "Explore"], ["sql", "SQL"], ["status", "Status"], ["add", "Add data"]] as const;

const shortcuts = [
  ["/", "Go to the search box"],
  ["1 … 6", "Switch the view"],
  ["j  k", "Next and previous event or span"],
  ["[  ]", "Earlier and later in time"],
  ["z", "Zoom out"],
  ["r", "Refresh"],
  ["←  →", "On a chart: move, or with Shift select; Enter takes the selection"],
  ["Ctrl+Enter", "Run the SQL"],
  ["Esc", "Close"],
  ["?", "This list"],
];

/** A link that shows the same rows later, too. */
function permanentLink(): string {
  const range = rangeOf(current.value.from, current.value.to, Date.now());
  return new URL(encode({ ...current.value, ...(range && spellRange(range)) }), location.href).href;
}

export function Header() {
  const state = usePlace();
  const who = useStore(caller);
  const signedIn = useStore(token) !== null;
  const isDark = useStore(dark);
  const asWritten = useStore(zoneless);
  const [help, setHelp] = useState(false);
  useKeys({ "?": () => setHelp(true) });
  return (
    <header class="top">
      <a class="brand" href="./">
        <img src={logo} alt="" width="22" height="22" />
        Varve
      </a>
      <nav aria-label="Pages">
        {sections.map(([page, name]) => (
          <Link key={page} to={{ page }} current={page === (state.page === "trace" ? "explore" : state.page)}>
            {name}
          </Link>
        ))}
      </nav>
      <span class="spacer" />
      <Copy text={permanentLink} label="Copy link" icon="link" title="Copy a link to this view, with its times fixed" />
      {!asWritten && <Segments label="Time zone" value={state.utc} onChange={setZone} options={[[false, "Local"], [true, "UTC"]]} />}
      <IconButton icon={isDark ? "sun" : "moon"} label={isDark ? "Light theme" : "Dark theme"} onClick={toggleTheme} />
      <IconButton icon="keyboard" label="Keyboard shortcuts" onClick={() => setHelp(true)} />
      {signedIn && who && (
        <span class="tenant" title={`This token's scopes: ${who.scopes.join(", ")}`}>
          {who.tenant}
        </span>
      )}
      {signedIn && (
        <button class="quiet" onClick={signOut}>
          Sign out
        </button>
      )}
      <Progress />
      {help && (
        <Dialog title="Keyboard shortcuts" onClose={() => setHelp(false)}>
          <dl class="legend">
            {shortcuts.map(([keys = "", meaning]) => (
              <div key={keys}>
                <dt>{keys.split("  ").map((key) => <kbd key={key}>{key}</kbd>)}</dt>
                <dd>{meaning}</dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </header>
  );
}

/** A line that runs while something has been loading for long enough to notice. */
function Progress() {
  const busy = useStore(pending) > 0;
  const [shown, setShown] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setShown(busy), busy ? 400 : 0);
    return () => clearTimeout(timer);
  }, [busy]);
  return shown ? <div class="progress" /> : null;
}

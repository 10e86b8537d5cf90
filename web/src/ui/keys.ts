import { useEffect, useRef } from "preact/hooks";

/** Binds keys for the whole page, except while the user types or a dialog or menu is open. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const [target] = event.composedPath();
      const typing = target instanceof HTMLElement && (target.matches("input, select, textarea") || target.isContentEditable);
      const action = latest.current[event.key];
      if (!action || typing || event.ctrlKey || event.metaKey || event.defaultPrevented || document.querySelector("dialog[open], .popover")) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

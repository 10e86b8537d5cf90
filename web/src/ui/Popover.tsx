import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon, type IconName } from "./Icon";

interface Props {
  anchor: HTMLElement;
  label: string;
  onClose: () => void;
  children: ComponentChildren;
}

/** Floats beside an element and takes the focus. The arrow keys move within it; Escape or a click elsewhere closes it. */
export function Popover({ anchor, label, onClose, children }: Props) {
  const ref = useRef<HTMLDivElement>(null);
  const close = useRef(onClose);
  close.current = onClose;
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box) return;
    box.showPopover();
    const { left, right, top, bottom } = anchor.getBoundingClientRect();
    const { offsetWidth: width, offsetHeight: height } = box;
    box.style.left = `${Math.max(8, left + width < innerWidth - 8 ? left : Math.min(right, innerWidth - 8) - width)}px`;
    box.style.top = `${Math.max(8, bottom + height < innerHeight - 12 ? bottom + 4 : top - height - 4)}px`;
    box.querySelector<HTMLElement>("input, button, a")?.focus({ preventScroll: true });
    const outside = (event: Event) => {
      if (!event.composedPath().some((target) => target === box || target === anchor)) close.current();
    };
    addEventListener("pointerdown", outside);
    addEventListener("focusin", outside);
    addEventListener("popstate", outside);
    return () => {
      removeEventListener("pointerdown", outside);
      removeEventListener("focusin", outside);
      removeEventListener("popstate", outside);
      if (box.contains(document.activeElement)) anchor.focus({ preventScroll: true });
    };
  }, [anchor]);

  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") onClose();
    else if (step) {
      const items = [...(ref.current?.querySelectorAll<HTMLElement>("input, button, a") ?? [])];
      items.at((items.findIndex((item) => item === document.activeElement) + step) % items.length)?.focus();
    } else return;
    event.preventDefault();
  };
  return (
    <div ref={ref} class="popover" popover="manual" role="dialog" aria-label={label} onKeyDown={onKeyDown}>
      {children}
    </div>
  );
}

interface DropdownProps {
  label: string;
  /** What the button shows. */
  face: ComponentChildren;
  class?: string;
  children: (close: () => void) => ComponentChildren;
}

export function Dropdown({ label, face, class: style, children }: DropdownProps) {
  const [anchor, setAnchor] = useState<HTMLElement | null>(null);
  const close = () => setAnchor(null);
  return (
    <>
      <button type="button" class={style} aria-label={label} aria-haspopup="dialog" aria-expanded={anchor !== null} onClick={(event) => setAnchor(anchor ? null : event.currentTarget)}>
        {face}
      </button>
      {anchor && (
        <Popover anchor={anchor} label={label} onClose={close}>
          {children(close)}
        </Popover>
      )}
    </>
  );
}

export function Item({ icon, note, chosen, onClick, children }: { icon?: IconName; note?: string; chosen?: boolean; onClick: () => void; children: ComponentChildren }) {
  return (
    <button type="button" class="item" aria-current={chosen} onClick={onClick}>
      {icon && <Icon name={icon} />}
      <span class="clip">{children}</span>
      {note && <span class="note">{note}</span>}
    </button>
  );
}

const maxListed = 200;

/** A list that typing narrows. Enter takes the first. */
export function Picker({ what, options, chosen, onPick }: { what: string; options: { name: string; note?: string }[]; chosen?: string; onPick: (name: string) => void }) {
  const [typed, setTyped] = useState("");
  const matches = options.filter(({ name }) => name.toLowerCase().includes(typed.toLowerCase()));
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    const first = matches.find(({ name }) => name === typed) ?? matches[0];
    if (first) onPick(first.name);
  };
  return (
    <div class="picker">
      <input aria-label={`Find a ${what}`} placeholder={`Find a ${what}`} value={typed} onInput={(event) => setTyped(event.currentTarget.value)} onKeyDown={onKeyDown} />
      <div class="items">
        {matches.slice(0, maxListed).map(({ name, note }) => (
          <Item key={name} note={note} chosen={name === chosen} onClick={() => onPick(name)}>
            {name}
          </Item>
        ))}
        {matches.length === 0 && <p class="muted">No such {what}</p>}
        {matches.length > maxListed && <p class="muted">Type to find the other {matches.length - maxListed}</p>}
      </div>
    </div>
  );
}

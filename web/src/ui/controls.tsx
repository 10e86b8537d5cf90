import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { go, linkTo } from "../navigation";
import type { State } from "../state";
import { Icon, type IconName } from "./Icon";

interface LinkProps {
  to: Partial<State>;
  current?: boolean;
  class?: string;
  title?: string;
  onFollow?: () => void;
  children: ComponentChildren;
}

/** A real link, so that it can be opened in a new tab. */
export function Link({ to, current, onFollow, children, ...rest }: LinkProps) {
  const follow = (event: MouseEvent) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    onFollow?.();
    go(to);
  };
  return (
    <a {...rest} href={linkTo(to)} aria-current={current ? "page" : undefined} onClick={follow}>
      {children}
    </a>
  );
}

export function IconButton({ icon, label, pressed, onClick }: { icon: IconName; label: string; pressed?: boolean; onClick: () => void }) {
  return (
    <button type="button" class="quiet square" aria-label={label} title={label} aria-pressed={pressed} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function Segments<T>({ label, options, value, onChange }: { label: string; options: [T, string][]; value: T; onChange: (value: T) => void }) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([option, name]) => (
        <button key={name} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </div>
  );
}

export async function copy(text: string): Promise<void> {
  // A page that came over plain HTTP from another machine has no clipboard.
  if (isSecureContext) await navigator.clipboard.writeText(text);
  else prompt("Copy this:", text);
}

export function Copy({ text, label = "Copy", icon = "copy", title }: { text: () => string; label?: string; icon?: IconName; title?: string }) {
  const [outcome, setOutcome] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(""), 1500);
    return () => clearTimeout(timer);
  }, [outcome]);
  const onClick = () => void copy(text()).then(() => setOutcome("Copied"), () => setOutcome("Not allowed"));
  return (
    <button type="button" class="quiet" title={title} onClick={onClick}>
      <Icon name={outcome === "Copied" ? "check" : icon} />
      {outcome || label}
    </button>
  );
}

/** A bar whose length is a share of its place. */
export function Meter({ share, tone = "accent" }: { share: number; tone?: string }) {
  return (
    <span class="meter">
      <span style={{ width: `${100 * Math.min(Math.max(share, 0), 1)}%`, background: `var(--${tone})` }} />
    </span>
  );
}

export function Swatch({ tone }: { tone: string }) {
  return <span class="swatch" style={{ background: `var(--${tone})` }} />;
}

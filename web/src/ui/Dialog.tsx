import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./controls";

interface Props {
  title: string;
  size?: "wide" | "full";
  tools?: ComponentChildren;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, size, tools, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => ref.current?.showModal(), []);
  const close = () => ref.current?.close();
  return (
    <dialog ref={ref} class={size} aria-label={title} onClose={onClose} onMouseDown={(event) => event.target === ref.current && close()}>
      <header>
        <h2>{title}</h2>
        <span class="spacer" />
        {tools}
        <IconButton icon="close" label="Close" onClick={close} />
      </header>
      <div class="dialog-body" tabIndex={-1} autofocus>
        {children}
      </div>
    </dialog>
  );
}

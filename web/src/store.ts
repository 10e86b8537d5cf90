import { useLayoutEffect, useState } from "preact/hooks";

/** A value that components can follow. */
export class Store<T> {
  private readonly listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of [...this.listeners]) listener();
  }

  /** Returns the function that ends the subscription. */
  subscribe(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, show] = useState(store.value);
  useLayoutEffect(() => {
    show(store.value);
    return store.subscribe(() => show(store.value));
  }, [store]);
  return store.value;
}

type Area = "localStorage" | "sessionStorage";

// A browser may refuse storage, or have no room left. The page works without it.

export function recall(area: Area, key: string): string | null {
  try {
    return window[area].getItem(`varve.${key}`);
  } catch {
    return null;
  }
}

/** Keeps a value, or with null forgets it. Returns whether that worked. */
export function keep(area: Area, key: string, value: string | null): boolean {
  try {
    if (value === null) window[area].removeItem(`varve.${key}`);
    else window[area].setItem(`varve.${key}`, value);
    return true;
  } catch {
    return false;
  }
}

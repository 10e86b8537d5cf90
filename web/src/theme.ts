import { keep, recall, Store } from "./store";

const system = matchMedia("(prefers-color-scheme: dark)");

export const dark = new Store(false);

function apply(choice = recall("localStorage", "theme")): void {
  const isDark = choice === null ? system.matches : choice === "dark";
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dark.set(isDark);
}

apply();
system.addEventListener("change", () => apply());

/** Choosing the system's theme goes back to following it. */
export function toggleTheme(): void {
  const choice = dark.value === system.matches ? (dark.value ? "light" : "dark") : null;
  keep("localStorage", "theme", choice);
  apply(choice);
}

/** The present value of a variable of theme.css, for a canvas. */
export function color(name: string, opacity = 1): string {
  const value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return opacity === 1 ? value : `color-mix(in srgb, ${value} ${100 * opacity}%, transparent)`;
}

import { addTerm } from "./query/search";
import { change, decode, encode, type State } from "./state";
import { keep, recall, Store, useStore } from "./store";

// Only a visit without a query takes the time zone that was last chosen: a shared link shows what its sender saw.
export const current = new Store<State>(location.search ? decode(location.search) : { ...decode(""), utc: recall("localStorage", "tz") === "utc" });

addEventListener("popstate", () => current.set(decode(location.search)));

/** Whether the times on the page are dates, or have no zone. They are then shown as written, which is to show them in UTC. */
export const zoneless = new Store(false);

export function usePlace(): State {
  const [state, asWritten] = [useStore(current), useStore(zoneless)];
  return asWritten ? { ...state, utc: true } : state;
}

export function linkTo(patch: Partial<State>): string {
  return encode(change(current.value, patch));
}

/** Changes the state, as a step that the back button undoes. */
export function go(patch: Partial<State>): void {
  const next = change(current.value, patch);
  if (encode(next) === encode(current.value)) return;
  history.pushState(null, "", encode(next));
  current.set(next);
}

/** Changes the state without a step of its own. */
export function amend(patch: Partial<State>): void {
  const next = { ...current.value, ...patch };
  history.replaceState(null, "", encode(next));
  current.set(next);
}

export function setZone(utc: boolean): void {
  keep("localStorage", "tz", utc ? "utc" : null);
  amend({ utc });
}

/** Narrows the search. */
export function narrow(term: string, patch: Partial<State> = {}): void {
  go({ search: addTerm(current.value.search, term), ...patch });
}

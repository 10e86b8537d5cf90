import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Store, useStore } from "../store";
import { query, type Paging, type Result } from "./query";

/** Counts the user's requests to load everything again. */
export const refreshes = new Store(0);

/** The number of loads under way. */
export const pending = new Store(0);

export function refresh(): void {
  refreshes.set(refreshes.value + 1);
}

export type Run = (sql: string, paging?: Paging) => Promise<Result>;

export interface Load<T> {
  /** While it is loading, this is still what the last load gave. */
  data?: T;
  error?: Error;
  loading: boolean;
  /** The queries that gave the data. */
  results: Result[];
  retry: () => void;
}

/**
 * Calls load whenever key changes, and cancels the call before. The key must cover all that load reads.
 * What atHand gives, if anything, takes the place of the first call.
 */
export function useLoad<T>(key: unknown[], load: (run: Run, signal: AbortSignal) => Promise<T>, atHand?: () => T | undefined): Load<T> {
  const [tries, setTries] = useState(0);
  const wanted = JSON.stringify([key, tries, useStore(refreshes)]);
  const [got, setGot] = useState<{ key?: string; data?: T; error?: Error; results: Result[] }>(() => {
    const data = atHand?.();
    return { key: data === undefined ? undefined : wanted, data, results: [] };
  });
  const answered = useRef(got.key !== undefined);
  const latest = useRef(load);
  latest.current = load;
  // A layout effect, so that a request does not wait for the page to be painted.
  useLayoutEffect(() => {
    if (answered.current) {
      answered.current = false;
      return;
    }
    const control = new AbortController();
    const { signal } = control;
    const started: Promise<Result>[] = [];
    const run: Run = (sql, paging) => {
      const result = query(sql, signal, paging);
      started.push(result);
      return result;
    };
    const settle = async () => {
      pending.set(pending.value + 1);
      try {
        const data = await latest.current(run, signal);
        const results = (await Promise.allSettled(started)).flatMap((each) => (each.status === "fulfilled" ? [each.value] : []));
        if (!signal.aborted) setGot({ key: wanted, data, results });
      } catch (error) {
        if (!signal.aborted) setGot({ key: wanted, error: asError(error), results: [] });
      } finally {
        pending.set(pending.value - 1);
      }
    };
    void settle();
    return () => control.abort();
  }, [wanted]);
  const loading = got.key !== wanted;
  return { data: got.data, error: loading ? undefined : got.error, results: got.results, loading, retry: () => setTries(tries + 1) };
}

export function asError(thrown: unknown): Error {
  return thrown instanceof Error ? thrown : new Error(String(thrown));
}

/** A number that goes up at an interval while the page can be seen and nothing is loading. */
export function useTicks(millis: number): number {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => {
      if (!document.hidden && pending.value === 0) setTicks((n) => n + 1);
    }, millis);
    return () => clearInterval(timer);
  }, [millis]);
  return ticks;
}

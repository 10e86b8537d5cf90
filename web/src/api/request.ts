// Every request goes through here, so that each carries the token and each 401 asks for one.

import { keep, recall, Store } from "../store";

export class ApiError extends Error {
  /** The statement that failed, if it was one. */
  sql?: string;
  /** Whether the same request may well succeed later. */
  temporary = false;

  /** position counts the statement's characters from 1. */
  constructor(
    readonly code: string,
    message: string,
    readonly position?: number,
  ) {
    super(message);
  }
}

export const token = new Store(recall("sessionStorage", "token"));

/** Set while requests wait for a token. It says why the last one was refused, if there was one. */
export const challenge = new Store<{ refusal: string } | null>(null);

export function signIn(secret: string): void {
  keep("sessionStorage", "token", secret);
  // What is on the page may be another tenant's.
  if (answered) location.reload();
  else {
    challenge.set(null);
    token.set(secret);
  }
}

export function signOut(): void {
  keep("sessionStorage", "token", null);
  keep("sessionStorage", "draft", null);
  location.assign(location.pathname);
}

let answered = false;

function nextToken(): Promise<void> {
  return new Promise((resolve) => {
    const end = token.subscribe(() => {
      end();
      resolve();
    });
  });
}

export type Options = Omit<RequestInit, "headers"> & { headers?: Record<string, string> };

/** Calls a route under /api/v1. It gives only a reply of success, and otherwise throws an ApiError or the signal's reason. */
export async function request(path: string, options: Options = {}): Promise<Response> {
  for (;;) {
    const sent = token.value;
    const headers = sent === null ? options.headers : { ...options.headers, Authorization: `Bearer ${sent}` };
    const response = await fetch(`api/v1/${path}`, { ...options, headers, cache: "no-store" }).catch(() => {
      options.signal?.throwIfAborted();
      throw Object.assign(new ApiError("unreachable", "The server cannot be reached. Check that it is running."), { temporary: true });
    });
    if (response.ok) {
      answered = true;
      return response;
    }
    const error = await errorOf(response);
    error.temporary = [429, 502, 503, 504].includes(response.status);
    if (response.status !== 401) throw error;
    if (sent === token.value) {
      keep("sessionStorage", "token", null);
      challenge.set({ refusal: sent === null ? "" : error.message });
      await nextToken();
    }
  }
}

export interface Failure {
  error: { code: string; message: string; position?: number };
}

async function errorOf(response: Response): Promise<ApiError> {
  try {
    const { error } = (await response.json()) as Failure;
    return new ApiError(error.code, error.message, error.position);
  } catch {
    return new ApiError("unexpected_reply", `The server, or a proxy before it, answered ${response.status} ${response.statusText}`);
  }
}

export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  return (await (await request(path, { signal })).json()) as T;
}

export function tablePath(table: string): string {
  return `tables/${encodeURIComponent(table)}`;
}

export interface Caller {
  tenant: string;
  scopes: string[];
}

export const caller = new Store<Caller | null>(null);

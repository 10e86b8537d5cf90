// EventSource cannot send a token, so the stream is read here.

import { isObject, parseJson, type JsonObject } from "./json";
import { ApiError, request, tablePath, type Failure } from "./request";

export interface Message {
  event: string;
  data: string;
  id?: string;
}

/** Cuts server-sent events into messages, whatever pieces they come in. */
export function messageReader(): (piece: string) => Message[] {
  let rest = "";
  return (piece) => {
    const blocks = (rest + piece).split("\n\n");
    rest = blocks.pop() ?? "";
    return blocks.map((block) => {
      const message: Message = { event: "", data: "" };
      for (const line of block.split("\n")) {
        const name = line.slice(0, line.indexOf(": "));
        if (name === "event" || name === "data" || name === "id") message[name] = line.slice(name.length + 2);
      }
      return message;
    });
  };
}

export interface Follower {
  /** The id of the last message, from which a later call goes on. */
  place?: string;
  event: (event: JsonObject) => void;
  warning: (message: string) => void;
  /** Called when the earlier events have all come, and when the connection breaks. */
  live: (live: boolean) => void;
}

/** A failure within a stream has no status to tell that it will pass. */
const passing = ["busy", "shutting_down"];

/** Follows a table until the signal ends it or the server refuses. It connects again when the connection breaks. */
export async function follow(table: string, where: string, follower: Follower, signal: AbortSignal): Promise<void> {
  const options = new URLSearchParams({ last: "100", ...(where && { where }) });
  while (!signal.aborted) {
    try {
      const headers = follower.place === undefined ? undefined : { "Last-Event-ID": follower.place };
      const response = await request(`${tablePath(table)}/tail?${options.toString()}`, { headers, signal });
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      const messagesOf = messageReader();
      for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
        for (const message of messagesOf(piece.value)) deliver(message, follower);
      }
    } catch (error) {
      if (error instanceof ApiError && !error.temporary && !passing.includes(error.code)) throw error;
      signal.throwIfAborted();
    }
    follower.live(false);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

function deliver({ event, data, id }: Message, follower: Follower): void {
  follower.place = id ?? follower.place;
  if (event === "failure") {
    const { error } = JSON.parse(data) as Failure;
    throw new ApiError(error.code, error.message);
  } else if (event === "live") {
    follower.live(true);
  } else if (event === "warning") {
    follower.warning((JSON.parse(data) as { message: string }).message);
  } else if (event === "" && data !== "") {
    const parsed = parseJson(data);
    if (isObject(parsed)) follower.event(parsed);
  }
}

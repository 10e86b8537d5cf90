import { closeAfterLastRow, parseJson, type Json } from "./json";
import { ApiError, request } from "./request";

export interface Column {
  name: string;
  type: string;
}

export interface Result {
  sql: string;
  columns: Column[];
  rows: Json[][];
  warnings: string[];
  /** Absent if the reply was cut short. */
  stats?: { elapsed_ms: number; rows_scanned: number; bytes_read: number };
  cursor?: string;
}

export interface Paging {
  page_size?: number;
  cursor?: string;
}

/** Past this the page stops reading a result, which also cancels its query. */
const maxResultSize = 16 << 20;

export async function query(sql: string, signal: AbortSignal, paging: Paging = {}): Promise<Result> {
  try {
    const response = await request("query", { method: "POST", body: JSON.stringify({ sql, ...paging }), signal });
    const { text, cut } = await read(response, signal);
    const result = parseJson(cut ? closeAfterLastRow(text) : text) as unknown as Result;
    if (cut) result.warnings = [`The result is larger than ${maxResultSize >> 20} MiB, so only its first ${result.rows.length.toLocaleString("en")} rows were read.`];
    return { ...result, sql };
  } catch (error) {
    if (error instanceof ApiError) error.sql = sql;
    throw error;
  }
}

async function read(response: Response, signal: AbortSignal): Promise<{ text: string; cut: boolean }> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  try {
    for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
      if ((text += piece.value).length > maxResultSize) {
        void reader?.cancel();
        return { text, cut: true };
      }
    }
  } catch {
    signal.throwIfAborted();
    // A query that fails after its first byte writes its error, and then breaks the connection.
    const quoted = /"error": ?\{"code": ?"\w+", ?"message": ?("(?:[^"\\]|\\.)*")[^{]*$/.exec(text.slice(-4096))?.[1];
    throw new ApiError("broken_reply", quoted ? (JSON.parse(quoted) as string) : "The connection broke before the result was complete.");
  }
  return { text, cut: false };
}

import { expect, test } from "vitest";
import { messageReader } from "./tail";

test("messages are the same wherever the stream is cut", () => {
  const stream = 'id: 7\ndata: {"a": "b: c"}\n\nevent: live\ndata: {}\n\ndata: unfinished';
  for (let cut = 0; cut <= stream.length; cut++) {
    const read = messageReader();
    expect([...read(stream.slice(0, cut)), ...read(stream.slice(cut))]).toEqual([{ event: "", id: "7", data: '{"a": "b: c"}' }, { event: "live", data: "{}" }]);
  }
});

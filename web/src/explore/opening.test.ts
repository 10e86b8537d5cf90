import { expect, test } from "vitest";
import { hour } from "../query/time";
import { newestTable } from "./opening";

const table = (name: string, rows: number) => ({ name, rows, kind: "events", bytes: 0, fragments: 1 });

test("the table with the newest rows is opened, and of several that of logs", () => {
  const tables = [table("spans", 9), table("logs", 5), table("orders", 1), table("empty", 0)];
  const times = (orders: number) => new Map([["spans", 1000], ["logs", 0], ["orders", orders], ["empty", 9 * hour]]);
  expect(newestTable(tables, times(hour))).toBe("orders");
  expect(newestTable(tables, times(0))).toBe("logs");
  expect(newestTable([table("empty", 0)], new Map())).toBe("empty");
});

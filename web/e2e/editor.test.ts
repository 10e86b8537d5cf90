import { readFileSync } from "node:fs";
import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";
import { click, region, shows, visit, withServer } from "./harness";

const server = withServer();
beforeAll(() => server.send("logs", ["cart", "cart", "auth"].map((service) => ({ service }))));

async function write(page: Page, sql: string): Promise<void> {
  await page.getByRole("textbox", { name: "SQL" }).press("ControlOrMeta+a");
  await page.keyboard.insertText(sql);
}

async function run(page: Page, sql: string): Promise<void> {
  await write(page, sql);
  await page.keyboard.press("Control+Enter");
}

test("the editor completes, marks an error, and charts, exports and saves a result", async () => {
  const page = await visit(`${server.url}/?page=sql`);
  await shows(region(page, "Tables"), "logs");
  for (const [typed, offered] of [["SELECT serv", "service"], ["SELECT approx_p", "approx_percentile"], ["SELECT 1 FROM lo", "logs"]] as const) {
    await write(page, typed);
    await page.keyboard.press("Control+Space");
    await shows(page.getByRole("option").first(), offered);
  }

  await run(page, "SELECT '😀',\n  servce FROM logs");
  await shows(page.getByRole("alert"), "line 2, column 3");
  expect(await page.locator(".cm-lintRange-error").innerText()).toBe("servce");

  await run(page, "SELECT service, count(*) + 9007199254740991 AS n FROM logs GROUP BY 1 ORDER BY 1");
  await shows(region(page, "Result"), /3 rows scanned.*cart9007199254740993/);
  await click(page, "Chart");
  await page.getByRole("table", { name: "Chart of the result" }).waitFor();
  await click(page, "Export");
  const [download] = await Promise.all([page.waitForEvent("download"), click(page, "CSV")]);
  expect(readFileSync(await download.path(), "utf8").split(/\r?\n/)).toEqual(["service,n", "auth,9007199254740992", "cart,9007199254740993", ""]);

  await click(page, "Save the query");
  await page.getByLabel("Name").fill("By service");
  await page.keyboard.press("Enter");
  await page.goto(`${server.url}/?page=sql`);
  await click(region(page, "Saved queries"), "By service");
  await shows(region(page, "Result"), "2 rows");
});

test("a result has its warnings", async () => {
  await server.send("mixed", [{ v: 1 }, { v: "n/a" }]);
  const page = await visit(`${server.url}/?page=sql&sql=SELECT+sum(v)+FROM+mixed`);
  await shows(region(page, "Result").locator(".warning"), /\bv\b/);
});

test("Cancel ends the query on the server", async () => {
  const page = await visit(`${server.url}/?page=sql`);
  const running = () => server.rows("SELECT count(*) FROM varve.queries WHERE sql LIKE 'SELECT sum(%'");
  await run(page, "SELECT sum(n % 7) FROM generate_series(1, 1000000000000) n");
  await expect.poll(running).toEqual([[1]]);
  await click(page, "Cancel");
  await expect.poll(running).toEqual([[0]]);
});

test("a link's statement that writes waits for Run", async () => {
  await server.send("doomed", [{ n: 1 }]);
  const page = await visit(`${server.url}/?page=sql&sql=SELECT+1;+DROP+TABLE+doomed`);
  await shows(region(page, "Result"), "This has not been run");
  expect(await server.rows("SELECT count(*) FROM doomed")).toEqual([[1]]);
  await click(page, "Run");
  await shows(region(page, "Result"), "The statement succeeded");
  await expect(server.rows("TABLE doomed")).rejects.toThrow("unknown_table");
});

import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { textOf } from "../src/api/json";
import { click, counts, drag, events, follow, region, search, shows, visit, withServer } from "./harness";

const server = withServer("--demo");

/** Finds the histogram's tallest red bar as an eye would, on its canvas. */
async function reddest(page: Page): Promise<{ x: number; y: number }> {
  await page.getByRole("application", { name: "Events over time" }).waitFor();
  return region(page, "Histogram").locator("canvas").evaluate((canvas: HTMLCanvasElement) => {
    const { data = [] } = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height) ?? {};
    const heights = new Array<number>(canvas.width).fill(0);
    for (let i = 0; i < data.length; i += 4) {
      const x = (i / 4) % canvas.width;
      if ((data[i] ?? 0) > 200 && (data[i + 1] ?? 0) < 100) heights[x] = (heights[x] ?? 0) + 1;
    }
    const { left, top, height } = canvas.getBoundingClientRect();
    return { x: left + heights.indexOf(Math.max(...heights)) + 2, y: top + height / 2 };
  });
}

test("clicks alone lead from the first view to the cause of the incident", async () => {
  const page = await visit(server.url);
  const { x, y } = await reddest(page);
  await page.mouse.click(x, y);
  await click(page, "What is different here?");
  const first = region(page, "What is different here?").getByRole("listitem").first();
  expect(await first.getAttribute("aria-label")).toBe("version");
  await click(first, /^2\.14\.0/);
  await click(page, "Newest first");
  await shows(events(region(page, "Events")).first(), "deployed 2.14.0: db.pool.max_connections changed from 50 to 5");
});

test("the slow requests of the heatmap are those of one region", async () => {
  const page = await visit(server.url);
  await follow(page, "Distribution");
  await drag(page, "Heatmap of duration_ms", [0.5, 0.01], [0.99, 0.06]);
  await click(page, "What is different here?");
  await shows(region(page, "What is different here?").getByRole("listitem", { name: "region" }).locator(".telling"), /^eu-west100%/);
});

test("a log line leads to its trace, and the trace to its lines", async () => {
  const page = await visit(`${server.url}/?table=logs&q=exhausted`);
  await events(region(page, "Events")).first().locator("mark").click();
  await follow(page, "View trace");
  await shows(page.getByRole("heading", { level: 1 }), "checkout POST /checkout");
  const spans = page.getByRole("treegrid").locator("[aria-level]");
  expect(await spans.filter({ hasText: "db.pool.acquire" }).count()).toBe(3);
  await shows(page.getByRole("treegrid").getByRole("row", { selected: true }), "payments POST /charges");
  await page.keyboard.press("j");
  await shows(page.getByRole("complementary", { name: "Span" }), "all 5 connections are in use");

  const id = new URL(page.url()).searchParams.get("trace") ?? "";
  const [[lines] = []] = await server.rows(`SELECT count(*) FROM logs WHERE trace_id = '${id}'`);
  await follow(page, "Explore these logs");
  await counts(page, Number(textOf(lines)));
  await page.goBack();
  await page.goBack();
  await shows(page.getByRole("complementary", { name: "Event" }), id);
  await click(page, "Lines around");
  await shows(events(region(page, "Lines around")), "no free database connection");
});

test("a copied link shows the same in another browser, and back undoes each step", async () => {
  const page = await visit(server.url, { permissions: ["clipboard-read", "clipboard-write"] });
  await click(page.getByRole("listitem", { name: "level" }), /^error/);
  await search(page, "level:error version:2.14.0");
  await follow(page, "Table");
  await click(page, "Add a field to group by");
  await click(page.getByRole("dialog"), /^host/);
  await shows(region(page, "Table"), "3 groups");
  const table = await region(page, "Table").getByRole("table").innerText();
  await click(page, "Copy link");
  await shows(page.getByRole("button"), "Copied");
  const link = await page.evaluate(() => navigator.clipboard.readText());
  expect(link).not.toContain("now");

  const other = await visit(link, { timezoneId: "Asia/Tokyo" });
  expect(await region(other, "Table").getByRole("table").innerText()).toBe(table);

  await page.goBack();
  await shows(region(page, "Table"), "Totals");
  await page.goBack();
  await region(page, "Events").waitFor();
  await page.goBack();
  await expect.poll(() => page.getByRole("combobox").inputValue()).toBe("level:error");
  await page.goForward();
  await expect.poll(() => page.getByRole("combobox").inputValue()).toBe("level:error version:2.14.0");
});

test("a time series compares with an earlier period, and zooms", async () => {
  const page = await visit(`${server.url}/?table=logs&view=series&from=now-6h&to=now&by=service`);
  await click(page, "Compare with an earlier period");
  await click(page, "The previous period");
  await shows(page.locator(".key"), "earlier period");
  await page.getByRole("application").hover();
  await shows(page.locator(".tip"), /catalog\d+was [1-9]/);
  await drag(page, "count over time", [0.5, 0.5], [0.6, 0.5]);
  await shows(page.locator("figcaption"), "per 30 seconds");
});

test("a pattern leads to its events, and its SQL to the editor", async () => {
  const page = await visit(`${server.url}/?table=logs&view=patterns`);
  await click(region(page, "Patterns"), /^rolled back to/);
  await counts(page, 1);
  await click(region(page, "Events"), "SQL");
  await follow(page, "Open in the editor");
  await shows(region(page, "Result"), "rolled back to 2.13.2");
});

test("the status page has each table, the rate of ingest and the jobs", async () => {
  await server.rows("ALTER TABLE spans SET (retention = '30 days'); CREATE MATERIALIZED VIEW by_service AS SELECT service, count(*) FROM spans GROUP BY 1");
  const page = await visit(`${server.url}/?page=status`);
  await shows(region(page, "Tables").getByRole("row"), /^spans.*MB.*\d×.*30 days.*by_service/);
  await shows(region(page, "Jobs"), "compact");
  await shows(region(page, "Ingest").locator(".card"), /^Events a second[\d.]*[1-9]/);
});

import { expect, test } from "vitest";
import { click, counts, drag, events, follow, region, search, shows, visit, withServer } from "./harness";

const server = withServer();
const at = (seconds: number) => new Date(Date.UTC(2024, 2, 1, 12) + 1000 * seconds).toISOString();

test("markup in a value or a field's name is text in every view", async () => {
  const [name, value] = ['<i class="injected">name</i>', '<img class="injected" src=x onerror=alert()>'];
  const row = (i: number) => ({ timestamp: at(i), message: value, level: value, service: value, [name]: i < 200 ? "plain" : value, ms: i, trace_id: value });
  await server.send("markup", Array.from({ length: 400 }, (_, i) => row(i)));
  await server.send("markup_spans", [{ ...row(0), name: value, span_id: "a", kind: "server", duration_ms: 1 }]);
  const page = await visit(`${server.url}/?table=markup&q=onerror`);
  const isText = async (where: string, ...texts: string[]) => {
    for (const text of texts) await shows(page.locator(where), text);
    expect(await page.locator(".injected").count()).toBe(0);
  };
  await isText(".event", name, value);
  await isText(".fields", name, value);
  await drag(page, "Events over time", [0.6, 0.5], [0.95, 0.5]);
  await click(page, "What is different here?");
  await isText(".differences", name, value);
  await click(page.getByRole("listitem", { name }).last(), /^<img/);
  await counts(page, 200);
  await events(region(page, "Events")).first().locator(".message mark").click();
  await isText(".detail", name, value);
  await follow(page, "View trace");
  await isText(".waterfall", value);

  const by = `by=${encodeURIComponent(name)}`;
  for (const [query, where] of [[`view=series&${by}`, ".keys"], [`view=table&${by}`, ".grid"], ["view=patterns", ".grid"], ["view=tail", ".event"], ["page=sql&sql=TABLE+markup", ".grid"]] as const) {
    await page.goto(`${server.url}/?table=markup&${query}`);
    await isText(where, '<img class="injected"');
  }
});

test("the page's policy lets in neither markup nor a script", async () => {
  const page = await (await visit(server.url)).context().browser()?.newPage();
  await page?.goto(server.url);
  await expect(page?.evaluate("document.body.innerHTML = '<b>x</b>'")).rejects.toThrow("TrustedHTML");
  await expect(page?.addScriptTag({ content: "1" })).rejects.toThrow("TrustedScript");
  await page?.close();
});

test("a 64-bit integer keeps its digits, also as a filter", async () => {
  await server.send("ids", ["9007199254740992", "9007199254740993"].map((id, i) => `{"timestamp": "${at(i)}", "message": "paid", "id": ${id}}`));
  const page = await visit(`${server.url}/?table=ids&column=id`);
  await click(region(page, "Events"), "9007199254740993");
  await click(page, "Exclude this");
  await counts(page, 1);
  await expect.poll(() => events(region(page, "Events")).allInnerTexts()).toEqual([expect.stringContaining("9007199254740992")]);
});

test("a mixed field's groups are in the order of its numbers", async () => {
  await server.send("codes", [9, 80, 200, "200"].map((code) => ({ timestamp: at(0), code })));
  const page = await visit(`${server.url}/?table=codes&view=table&by=code&sort=1`);
  await expect.poll(() => region(page, "Table").locator("tbody td").allInnerTexts()).toEqual(["9", "1", "80", "1", "200", "2"]);
});

test("a sampled row counts by its weight", async () => {
  await server.send("sampled", [{ timestamp: at(0), message: "common", ms: 10, _weight: 99 }, { timestamp: at(1), message: "rare", ms: 1010 }]);
  const page = await visit(`${server.url}/?table=sampled&measure=count&measure=avg(ms)`);
  await counts(page, 100);
  await follow(page, "Table");
  await shows(region(page, "Table"), /count100avg\(ms\)20Choose/);
  await follow(page, "Patterns");
  await shows(region(page, "Patterns").getByRole("row"), /^9999%.*common/);
});

test("the list goes on to its end with each event once, and a link finds an event far down", async () => {
  await server.send("many", Array.from({ length: 450 }, (_, i) => ({ timestamp: at(Math.floor(i / 30)), message: `line ${i}` })));
  const page = await visit(`${server.url}/?table=many`);
  const end = page.locator(".list-end");
  await expect.poll(() => end.evaluate((element) => (element.scrollIntoView(), element.textContent))).toBe("No more events");
  const lines = await page.locator(".event .message").allTextContents();
  expect([lines.length, new Set(lines).size]).toEqual([450, 450]);
  await page.getByText("line 7", { exact: true }).click();
  await page.reload();
  await shows(page.getByRole("complementary", { name: "Event" }), "line 7");
});

test("times are local or in UTC, and the theme follows the system until one is chosen", async () => {
  await server.send("zones", [{ timestamp: at(0), message: "noon" }]);
  const page = await visit(`${server.url}/?table=zones`, { timezoneId: "Asia/Kolkata", colorScheme: "dark" });
  await shows(events(region(page, "Events")), "17:30:00");
  await click(page, "UTC");
  await shows(events(region(page, "Events")), "12:00:00");
  await click(page, "Light theme");
  await page.reload();
  await page.getByRole("button", { name: "Dark theme" }).waitFor();
});

test("the live tail shows what matches as it comes, and keeps it during a pause", async () => {
  await server.send("live", [{ level: "error", message: "first" }]);
  const page = await visit(`${server.url}/?table=live&view=tail&q=level:error`);
  const tail = region(page, "Live tail");
  await shows(events(tail), "first");
  await click(tail, "Pause");
  await server.send("live", [{ level: "info", message: "unwanted" }, { level: "error", message: "second" }]);
  await shows(tail, "1 new");
  await click(tail, "Resume");
  await expect.poll(() => tail.locator(".message").allTextContents()).toEqual(["second", "first"]);
});

test("a range that ends now can refresh by itself", async () => {
  await server.send("moving", [{ message: "first" }]);
  const page = await visit(server.url);
  await page.clock.install();
  await page.goto(`${server.url}/?table=moving&from=now-1h&to=now&refresh=auto`);
  await counts(page, 1);
  await server.send("moving", [{ message: "second" }]);
  await expect.poll(() => page.clock.fastForward(10_000).then(() => region(page, "Histogram").getByRole("heading").innerText())).toBe("2 events");
});

test("a bad search, an empty range and a lost connection each say so and offer a way on", async () => {
  await server.send("old", [{ timestamp: at(0), service: "cart" }]);
  const page = await visit(`${server.url}/?table=old&from=now-1h&to=now`);
  await click(page, "Find a time that has some");
  await counts(page, 1);
  await search(page, "servce:cart");
  await shows(page.getByRole("alert"), "Did you mean service?");
  await page.context().setOffline(true);
  await search(page, "service:cart");
  await shows(region(page, "Events").getByRole("alert"), "No connection");
  await page.context().setOffline(false);
  await click(region(page, "Events"), "Try again");
  await shows(events(region(page, "Events")), "cart");
});

test("every view can be shown of a declared table, a view and a table without times", async () => {
  await server.rows(`CREATE TABLE orders (day date, "Shop" text, total numeric); INSERT INTO orders VALUES ('2024-03-01', 'north', 12.50), ('2024-03-09', 'south', 7);
    CREATE VIEW shops AS SELECT "Shop", sum(total) AS total FROM orders GROUP BY 1; CREATE MATERIALIZED VIEW daily AS SELECT day, "Shop", count(*) AS n FROM orders GROUP BY 1, 2`);
  for (const table of ["orders", "shops", "daily"]) {
    const page = await visit(`${server.url}/?table=${table}&by=Shop`);
    await shows(events(region(page, "Events")), "north");
    for (const [view, text] of [["Time series", /south|has no times/], ["Table", "2 groups"], ["Distribution", "p99"], ["Patterns", "2 patterns"]] as const) {
      await follow(page, view);
      await shows(page.getByRole("main"), text);
    }
  }
});

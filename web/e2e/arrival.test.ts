import type { Page } from "playwright-core";
import { describe, expect, test } from "vitest";
import { click, counts, events, follow, region, shows, visit, withServer } from "./harness";

describe("a server without data", () => {
  const server = withServer();

  test("takes a dropped file, and moves on when events arrive", async () => {
    const [page, waiting] = [await visit(server.url), await visit(server.url)];
    for (const each of [page, waiting]) await shows(region(each, "Ways to send"), `curl ${server.url}/api/v1/tables/logs/events`);
    const dataTransfer = await page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(["time,shop,total\n2024-03-01T12:00:00Z,north,3\n2024-03-02T12:00:00Z,south,4\n"], "March Sales.csv"));
      return transfer;
    });
    await page.getByText("Drop a file here").dispatchEvent("drop", { dataTransfer });
    await follow(page, "Explore march_sales");
    await counts(page, 2);
    await counts(waiting, 2);
  });

  test("asks before it adds a file to a table that exists, and says why it refuses one", async () => {
    await server.send("app", [{ message: "first" }]);
    const page = await visit(`${server.url}/?page=add`);
    await page.getByLabel("Choose a file").setInputFiles({ name: "app.log", mimeType: "text/plain", buffer: Buffer.from([0x1f, 0x8b, 8, 0, 0]) });
    await click(page, "Add to the table");
    await shows(page.getByRole("alert"), "gzip");
  });
});

describe("a server with tokens", () => {
  const server = withServer();
  const signIn = async (page: Page, secret: string) => {
    await page.getByLabel("Token").fill(secret);
    await click(page, "Sign in");
  };

  test("asks for one, shows its tenant's data alone, and forgets it", async () => {
    await server.send("logs", [{ message: "another tenant's" }]);
    await server.call("tenants", '{"name": "acme"}');
    const { secret } = (await server.call("tokens", '{"tenant": "acme", "scopes": ["read", "write"]}')) as { secret: string };
    await server.send("logs", [{ message: "our own" }], secret);

    const page = await visit(`${server.url}/?table=logs&view=tail`);
    await signIn(page, "wrong");
    await page.getByRole("alert").waitFor();
    await signIn(page, secret);
    await expect.poll(() => page.locator(".message").allTextContents()).toEqual(["our own"]);
    await shows(page.locator(".tenant"), "acme");
    await follow(page, "Status");
    await shows(region(page, "Tables"), "logs");
    await shows(region(page, "Ingest"), "Rows stored1");
    await follow(page, "Explore");
    await page.reload();
    await shows(events(region(page, "Live tail")), "our own");
    expect(page.url() + (await page.content()) + (await page.evaluate(() => JSON.stringify(localStorage)))).not.toContain(secret);

    await click(page, "Sign out");
    await page.getByLabel("Token").waitFor();
  });
});

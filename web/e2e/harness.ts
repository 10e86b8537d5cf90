import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { parseJson, type Json } from "../src/api/json";
import { launch, serve } from "./processes.js";

export class Server {
  url = "";

  async call(path: string, body?: string, token?: string): Promise<unknown> {
    const headers = token === undefined ? undefined : { Authorization: `Bearer ${token}` };
    const response = await fetch(`${this.url}/api/v1/${path}`, { method: body === undefined ? "GET" : "POST", body, headers });
    const text = await response.text();
    if (!response.ok) throw new Error(`${text}\nfor ${body ?? path}`);
    return parseJson(text);
  }

  async send(table: string, events: (object | string)[], token?: string): Promise<void> {
    await this.call(`tables/${table}/events`, events.map((event) => (typeof event === "string" ? event : JSON.stringify(event))).join("\n"), token);
  }

  async rows(sql: string): Promise<Json[][]> {
    return ((await this.call("query", JSON.stringify({ sql }))) as { rows: Json[][] }).rows;
  }
}

/** Runs bin/varve on a new folder during the tests of this file or group. */
export function withServer(...flags: string[]): Server {
  const server = new Server();
  beforeAll(async () => {
    const data = mkdtempSync(join(tmpdir(), "varve-explorer-"));
    const { url, stop } = await serve(join(import.meta.dirname, "../../bin/varve"), `--data=${data}`, ...flags);
    server.url = url;
    return async () => {
      await stop();
      rmSync(data, { recursive: true });
    };
  });
  return server;
}

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** Opens an address in a browser that has seen nothing. The test fails on an exception, a breach of the page's policy, or a request to another origin. */
export async function visit(address: string, options: BrowserContextOptions = {}): Promise<Page> {
  const page = await (await (browser ??= launch())).newPage({ viewport: { width: 1440, height: 900 }, reducedMotion: "reduce", timezoneId: "UTC", ...options });
  const faults: string[] = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("request", (request) => new URL(request.url()).origin === new URL(address).origin || faults.push(`a request for ${request.url()}`));
  await page.exposeFunction("reportFault", (fault: string) => faults.push(fault));
  await page.addInitScript("addEventListener('securitypolicyviolation', (event) => reportFault(`${event.violatedDirective} blocked ${event.blockedURI}`))");
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.error(`${page.url()}\n${await page.locator("body").innerText()}`);
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(address);
  await page.locator(".app").waitFor({ state: "attached" });
  return page;
}

export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const click = (within: Page | Locator, name: string | RegExp) => within.getByRole("button", { name, exact: true }).first().click();
export const follow = (within: Page | Locator, name: string) => within.getByRole("link", { name, exact: true }).click();
export const events = (within: Locator) => within.locator(".event:not(.head)");

/** Waits until something shows a text. */
export async function shows(what: Locator, text: string | RegExp): Promise<void> {
  await what.filter({ hasText: text }).first().waitFor();
}

/** Waits until the histogram counts this many events. */
export async function counts(page: Page, count: number): Promise<void> {
  await shows(region(page, "Histogram").getByRole("heading"), new RegExp(`^${count.toLocaleString("en")} events?$`));
}

export async function search(page: Page, text: string): Promise<void> {
  await page.getByRole("combobox", { name: "Search" }).fill(text);
  await page.keyboard.press("Enter");
}

/** Drags over a chart between two points, given as shares of its width and height. */
export async function drag(page: Page, chart: string, ...points: [[number, number], [number, number]]): Promise<void> {
  const surface = page.getByRole("application", { name: chart });
  const { width = 0, height = 0 } = (await surface.boundingBox()) ?? {};
  for (const [i, [x, y]] of points.entries()) {
    await surface.hover({ position: { x: x * width, y: y * height } });
    await (i === 0 ? page.mouse.down() : page.mouse.up());
  }
}

// Measures the time from asking for / until the explorer has painted its histogram and first events, with nothing in the browser's cache.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { cleanEnv, launch, serve } from "./processes.js";

const usage = `usage: firstview.js URL                 a running server; visits after the first find its caches warm
       firstview.js BINARY --data DIR   starts the server anew for each visit
       firstview.js BINARY --load FILE  the same, on a temporary folder into which FILE is loaded
  --visits N    how often (default 5)
  --query TEXT  the query of the page's address, such as 'from=now-30d&to=now'`;

/** Runs in the page. A task that is queued in an animation frame runs after that frame's paint. */
function watch() {
  const look = () => {
    const drawn = document.querySelector('[aria-label="Events over time"]') && document.querySelector('[aria-label="Events"] [role="gridcell"]');
    if (drawn) setTimeout(() => (document.documentElement.dataset.drawn = String(performance.now())));
    else requestAnimationFrame(look);
  };
  look();
}

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} address
 */
async function visit(browser, address) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.addInitScript(watch);
  await page.goto(address);
  const millis = Number(await page.locator("html[data-drawn]").getAttribute("data-drawn"));
  const histogram = page.getByRole("region", { name: "Histogram" });
  console.log(`${millis.toFixed(0).padStart(6)} ms  ${await histogram.getByRole("heading").innerText()} (histogram: ${await histogram.locator(".cost").innerText()})`);
  await page.close();
  return millis;
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { data: { type: "string" }, load: { type: "string" }, visits: { type: "string", default: "5" }, query: { type: "string", default: "" } },
});
const [target = ""] = positionals;
const running = /^https?:/.test(target);
if (positionals.length !== 1 || [running, values.data, values.load].filter(Boolean).length !== 1 || !/^[1-9]\d*$/.test(values.visits)) {
  console.error(usage);
  process.exit(2);
}

const browser = await launch();
const scratch = mkdtempSync(join(tmpdir(), "varve-firstview-"));
try {
  const data = `--data=${values.data ?? scratch}`;
  if (values.load) {
    for (const command of [["load", data, "logs", values.load], ["sql", data, "VACUUM"]]) execFileSync(target, command, { env: cleanEnv, stdio: ["ignore", "ignore", "inherit"] });
  }
  // A browser that has just started is still busy with itself, which a user's is not.
  const blank = await browser.newPage();
  await blank.setContent("<p>warm</p><pre>warm</pre>");
  await blank.waitForTimeout(2000);
  await blank.close();
  const times = [];
  while (times.length < Number(values.visits)) {
    const server = running ? undefined : await serve(target, data);
    try {
      times.push(await visit(browser, `${server?.url ?? target}?${values.query}`));
    } finally {
      await server?.stop();
    }
  }
  times.sort((a, b) => a - b);
  console.log(`median ${(times[times.length >> 1] ?? NaN).toFixed(0)} ms, slowest ${Math.max(...times).toFixed(0)} ms`);
} finally {
  await browser.close();
  rmSync(scratch, { recursive: true });
}

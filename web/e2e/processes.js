// Starts the server and the browser, for the tests and the benchmark. Node runs the benchmark as it is, so both files are JavaScript, with types in comments.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** The environment, without the variables that configure Varve. */
export const cleanEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("VARVE_")));

/**
 * Starts varve serve on a free port of loopback, and waits until it is ready.
 * @param {string} binary
 * @param {string[]} flags
 * @returns {Promise<{ url: string, stop: () => Promise<void> }>}
 */
export function serve(binary, ...flags) {
  const child = spawn(binary, ["serve", "--listen=127.0.0.1:0", "--pg-listen=", ...flags], { env: cleanEnv, stdio: ["ignore", "ignore", "pipe"] });
  const ended = once(child, "close");
  const stop = async () => {
    child.kill("SIGTERM");
    await ended;
  };
  return new Promise((resolve, reject) => {
    let log = "";
    child.stderr.on("data", (piece) => {
      const address = /msg=ready http=(\S+) /.exec((log += String(piece)))?.[1];
      if (address) resolve({ url: `http://${address}`, stop });
    });
    ended.then(() => reject(new Error(`varve serve ended before it was ready:\n${log}`)), reject);
  });
}

export function launch() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("There is no chromium on PATH; run make test-explorer, or set CHROMIUM.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

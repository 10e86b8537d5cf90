import { defineConfig } from "vitest/config";

export default defineConfig({
  // Relative addresses let a proxy serve the page under any path.
  base: "./",
  build: {
    outDir: "static/built",
    assetsDir: "_explorer",
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    license: { fileName: "_explorer/licenses.txt" },
  },
  server: {
    fs: { allow: [".", "../docs"] },
    proxy: { "/api": { target: "http://127.0.0.1:7440", changeOrigin: false } },
  },
  test: {
    projects: [
      { extends: true, test: { name: "unit", include: ["src/**/*.test.ts"], isolate: false, testTimeout: 60_000 } },
      {
        extends: true,
        test: { name: "browser", include: ["e2e/*.test.ts"], testTimeout: 240_000, hookTimeout: 240_000, expect: { poll: { timeout: 60_000 } } },
      },
    ],
  },
});

// Bundles the page, its worker, the WebAssembly module, the presets and the sample into one HTML file.
// Usage: node build.mjs FOLDER, where FOLDER/package holds the generated bindings.

import { createHash } from "node:crypto";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const folder = resolve(process.argv[2]);

/**
 * @param {string} entry
 * @param {Record<string, string>} define
 * @returns {Promise<string>}
 */
async function bundle(entry, define = {}) {
  /** @type {import("esbuild").Plugin} */
  const bindings = {
    name: "bindings",
    setup: ({ onResolve }) =>
      onResolve({ filter: /bindings\.js$/ }, () => ({ path: join(folder, "package/bindings.js") })),
  };
  const entryPoints = [join(here, "page", entry)];
  const { outputFiles } = await build({
    entryPoints,
    define,
    plugins: [bindings],
    bundle: true,
    minify: true,
    write: false,
  });
  return outputFiles[0].text;
}

const config = join(here, "../config");
const presets = readdirSync(config).filter((name) => name.endsWith(".toml"));
const assets = {
  wasm: gzipSync(readFileSync(join(folder, "package/bindings_bg.wasm")), { level: 9 }).toString("base64"),
  sample: readFileSync(join(here, "page/sample.json.gz")).toString("base64"),
  worker: await bundle("worker.ts"),
  presets: Object.fromEntries(
    presets.sort().map((name) => [basename(name, ".toml"), readFileSync(join(config, name), "utf8")]),
  ),
};
const script = await bundle("main.ts", { ASSETS: JSON.stringify(assets) });
const style = await bundle("style.css");

const page = readFileSync(join(here, "page/index.html"), "utf8")
  .replace("{{script-hash}}", `sha256-${createHash("sha256").update(script).digest("base64")}`)
  .replace("<!-- style -->", () => `<style>${style}</style>`)
  .replace("<!-- script -->", () => `<script>${script}</script>`);
writeFileSync(join(folder, "clscope.html"), page);

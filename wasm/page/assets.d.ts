/** What build.mjs puts in the page. */
declare const ASSETS: {
  /** The WebAssembly module: gzip, in base64. */
  wasm: string;
  /** The sample trace: gzip, in base64. */
  sample: string;
  /** The script of worker.ts. */
  worker: string;
  /** The text of each pipeline in config/, by name. */
  presets: Record<string, string>;
};

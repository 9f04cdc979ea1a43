/** The exports of src/lib.rs. scripts/build-web generates bindings.js. */

import type { PluginModule } from "./guest.js";

/** The `Callbacks` of src/host.rs. Arrays are views of the module's memory, valid only during the call. */
export interface Callbacks {
  read(input: number, offset: number, into: Uint8Array): number;
  open(name: string | undefined): number;
  write(output: number, bytes: Uint8Array): void;
  load(path: string): PluginModule;
  expect(bytes: number): void;
  timeline(side: "before" | "after", outline: string, marks: Uint8Array): void;
}

export default function init(options: { module_or_path: BufferSource | WebAssembly.Module }): Promise<unknown>;
export function plugins(): string;
export function describePlugin(module: PluginModule): string;
export function parsePipeline(file: string, text: string): string;
export function formatPipeline(entries: string): string;
export function run(request: string, callbacks: Callbacks): string[];

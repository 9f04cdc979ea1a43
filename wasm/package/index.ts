/** clscope's readers and plugins. A failure throws an `Error` with the command line's message. */

import loadModule, * as bindings from "./bindings.js";
import { PluginModule } from "./guest.js";
import { decodeTimeline, type Timeline } from "./timeline.js";

export type { Counts, Kernel, Look, Row, Timeline } from "./timeline.js";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export interface OptionInfo {
  key: string;
  about: string;
  /** The JSON type of its value, or of its items. */
  value_type: string;
  /** Whether it takes a list of such values. */
  list: boolean;
  /** The only words that it takes; empty if it takes any. */
  choices: string[];
  default: Json;
  required: boolean;
}

export interface PluginInfo {
  name: string;
  about: string;
  /** For a trace writer, the endings of its files. */
  extensions: string[];
  options: OptionInfo[];
}

/** One `[[plugin]]` of a pipeline file. It has either a name or a path. */
export interface Entry {
  name?: string;
  path?: string;
  options: Record<string, Json>;
}

/** A trace or a recording, which is read in pieces. */
export interface Input {
  name: string;
  size: number;
  /** Copies bytes from `offset` on to the start of `into`, and returns how many. */
  read(offset: number, into: Uint8Array): number;
}

/** Takes the next bytes of an output. They are valid only during the call. */
export type Write = (bytes: Uint8Array) => void;

export interface PipelineOptions {
  /** The text of a pipeline file. */
  pipeline?: string;
  /** What messages call that file. The default is `pipeline.toml`. */
  pipelineName?: string;
  /** Gives the WebAssembly module that a `path` entry names. */
  loadPlugin?(path: string): BufferSource;
}

export interface RunOptions extends PipelineOptions {
  inputs: Input[];
  /** Opens a file that a plugin writes. */
  open(name: string): Write;
  /** Takes what plugins print. */
  print?: Write;
  /** Told how much of the reading is done, from 0 to 1. */
  onProgress?(fraction: number): void;
}

export interface Preview {
  before?: Timeline;
  after: Timeline;
  notes: string[];
}

/** Loads `clscope/clscope.wasm`. Await it before anything else; under Node that is already done. */
export async function init(wasm: BufferSource | WebAssembly.Module): Promise<void> {
  await loadModule({ module_or_path: wasm });
}

/** The built-in plugins, sorted by name. */
export function plugins(): PluginInfo[] {
  return JSON.parse(bindings.plugins());
}

/** The third-party plugin in a WebAssembly module. */
export function describePlugin(wasm: BufferSource): PluginInfo {
  return JSON.parse(bindings.describePlugin(new PluginModule(wasm)));
}

/** The entries of a pipeline file. This checks its syntax; `checkPipeline` checks the rest. */
export function parsePipeline(text: string, name = "pipeline.toml"): Entry[] {
  return JSON.parse(bindings.parsePipeline(name, text));
}

/** The text of a pipeline file. */
export function formatPipeline(entries: Entry[]): string {
  return bindings.formatPipeline(JSON.stringify(entries));
}

/** Throws if the pipeline has mistakes, with a line for each that starts with `name:line:`. */
export function checkPipeline(options: PipelineOptions): void {
  run({ ...options, inputs: [], open: () => () => {} }, {});
}

/** Does what `clscope reshape -c PIPELINE INPUTS -o OUTPUT` does, and returns the notes for the user. */
export function reshape(options: RunOptions & { output?: string }): string[] {
  return run(needsInput(options), { output: options.output }).notes;
}

/**
 * Runs the pipeline without its trace writers. `after` is what the last of them would have written;
 * `before` is the input, unless you turn that off.
 */
export function preview(options: RunOptions & { before?: boolean }): Preview {
  return run(needsInput(options), { preview: { before: options.before ?? true } }) as Preview;
}

function needsInput(options: RunOptions): RunOptions {
  if (options.inputs.length === 0) throw new Error("give at least one input");
  return options;
}

function run(options: RunOptions, mode: object): Partial<Preview> & { notes: string[] } {
  const { inputs, pipeline = "", pipelineName = "pipeline.toml" } = options;
  const request = { pipeline, pipelineName, inputs: inputs.map(({ name, size }) => ({ name, size })), ...mode };
  const timelines: Partial<Preview> = {};
  const outputs: Write[] = [];
  const opened = new Set<string>();
  let [done, expected] = [0, Infinity];
  const notes = bindings.run(JSON.stringify(request), {
    expect: (bytes) => ([done, expected] = [0, bytes]),
    read(input, offset, into) {
      const count = inputs[input].read(offset, into);
      options.onProgress?.(Math.min(1, (done += count) / expected));
      return count;
    },
    load(path) {
      if (!options.loadPlugin) throw new Error("give `loadPlugin` to run plugins from files");
      return new PluginModule(options.loadPlugin(path));
    },
    open(name) {
      if (name === undefined) return outputs.push((bytes) => options.print?.(bytes)) - 1;
      if (opened.has(name)) throw new Error(`cannot write ${name}: another plugin writes this file too`);
      opened.add(name);
      return outputs.push(options.open(name)) - 1;
    },
    write: (output, bytes) => outputs[output](bytes),
    timeline(side, outline, marks) {
      timelines[side] = decodeTimeline(outline, marks);
    },
  });
  return { ...timelines, notes };
}

/** clscope's readers and plugins. A failure throws an `Error` with the command line's message. */

import loadModule, * as bindings from "./bindings.js";
import type { Edit, Entry, PluginInfo, Step } from "./bindings.js";
import { PluginModule } from "./guest.js";
import { decodeTimeline, type Timeline } from "./timeline.js";

export type { Edit, Entry, Json, OptionInfo, PluginInfo, Step } from "./bindings.js";
export type { Counts, Kernel, Look, Row, Undrawn } from "./bindings.js";
export { detailsOf, type Timeline } from "./timeline.js";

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

/** The steps of a pipeline file, with those that are switched off. */
export function listSteps(text: string, name = "pipeline.toml"): Step[] {
  return JSON.parse(bindings.listSteps(name, text));
}

/** The text of a pipeline file after a change. Its comments and its layout stay. */
export function editPipeline(text: string, edit: Edit, name = "pipeline.toml"): string {
  return bindings.editPipeline(name, text, JSON.stringify(edit));
}

/**
 * Throws if the pipeline has mistakes, with a line for each that starts with `name:line:`. Otherwise gives the
 * positions of the entries that no writer follows.
 */
export function checkPipeline(options: PipelineOptions): number[] {
  const run = { ...options, inputs: [], open: () => () => {} };
  return [...bindings.check(request(run), callbacks(run))];
}

/** Does what `clscope reshape -c PIPELINE INPUTS -o OUTPUT` does, and returns the notes for the user. */
export function reshape(options: RunOptions & { output?: string }): string[] {
  return bindings.run(request(needsInput(options), { output: options.output }), callbacks(options));
}

/**
 * Runs the pipeline without its trace writers. `after` is what the last of them would have written;
 * `before` is the input, unless you turn that off.
 */
export function preview(options: RunOptions & { before?: boolean }): Preview {
  const timelines: Partial<Preview> = {};
  const mode = { preview: { before: options.before ?? true } };
  const notes = bindings.run(request(needsInput(options), mode), callbacks(options, timelines));
  return { ...timelines, notes } as Preview;
}

/** Compares two runs as `clscope diff` does, and gives the result as an HTML file. Each run's inputs are merged. */
export function compare(before: Input[], after: Input[], onProgress?: (fraction: number) => void): string {
  const options = { inputs: [...before, ...after], open: () => () => {}, onProgress };
  if (before.length === 0 || after.length === 0) throw new Error("give at least one input for each run");
  return bindings.compare(request(options), before.length, callbacks(options));
}

function needsInput(options: RunOptions): RunOptions {
  if (options.inputs.length === 0) throw new Error("give at least one input");
  return options;
}

/** A `Request` of src/run.rs. */
function request({ inputs, pipeline = "", pipelineName = "pipeline.toml" }: RunOptions, mode: object = {}): string {
  return JSON.stringify({ pipeline, pipelineName, inputs: inputs.map(({ name, size }) => ({ name, size })), ...mode });
}

function callbacks(options: RunOptions, timelines: Partial<Preview> = {}): bindings.Callbacks {
  const outputs: Write[] = [];
  let [done, expected] = [0, Infinity];
  return {
    expect: (bytes) => ([done, expected] = [0, bytes]),
    read(input, offset, into) {
      const count = options.inputs[input].read(offset, into);
      options.onProgress?.(Math.min(1, (done += count) / expected));
      return count;
    },
    load(path) {
      if (!options.loadPlugin) throw new Error("give `loadPlugin` to run plugins from files");
      return new PluginModule(options.loadPlugin(path));
    },
    open: (name) => outputs.push(name === undefined ? (bytes) => options.print?.(bytes) : options.open(name)) - 1,
    write: (output, bytes) => outputs[output](bytes),
    timeline(side, outline, marks, details) {
      timelines[side] = decodeTimeline(outline, marks, details);
    },
  };
}

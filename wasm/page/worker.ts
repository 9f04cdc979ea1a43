/** Does one job. Inputs are read in blocks and outputs leave as blobs, so neither is held whole. */

import {
  checkPipeline,
  describePlugin,
  init,
  preview,
  reshape,
  type Input,
  type PluginInfo,
} from "../package/index.js";
import { messageOf } from "./dom.js";
import { fileName } from "./format.js";
import type { Job, Outcome, Report } from "./jobs.js";

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

/** Each read and each blob is a costly exchange with the browser's own process, so they are large. */
const BLOCK_BYTES = 32 << 20;
const PROGRESS_MS = 200;

function report(message: Report, transfer: Transferable[] = []): void {
  postMessage(message, { transfer });
}

function contents(blob: Blob): Uint8Array<ArrayBuffer> {
  return new Uint8Array(new FileReaderSync().readAsArrayBuffer(blob));
}

function input(file: File, blockBytes: number): Input {
  let [start, block] = [0, new Uint8Array()];
  function read(offset: number, into: Uint8Array): number {
    if (offset < start || offset >= start + block.length) {
      [start, block] = [offset, contents(file.slice(offset, offset + blockBytes))];
    }
    const piece = block.subarray(offset - start, offset - start + into.length);
    into.set(piece);
    return piece.length;
  }
  return { name: file.name, size: file.size, read };
}

/** An output. The browser keeps blobs outside the tab, and moves large ones to disk. */
class Output {
  private blobs: Blob[] = [];
  private block = new Uint8Array();
  private length = 0;

  write = (bytes: Uint8Array): void => {
    while (bytes.length > 0) {
      const piece = bytes.subarray(0, BLOCK_BYTES - this.length);
      if (this.length + piece.length > this.block.length) {
        const filled = this.block.subarray(0, this.length);
        this.block = new Uint8Array(Math.min(BLOCK_BYTES, 4 * (this.length + piece.length)));
        this.block.set(filled);
      }
      this.block.set(piece, this.length);
      this.length += piece.length;
      bytes = bytes.subarray(piece.length);
      if (this.length === BLOCK_BYTES) this.flush();
    }
  };

  file(name: string): File {
    this.flush();
    return new File(this.blobs, name);
  }

  private flush(): void {
    this.blobs.push(new Blob([this.block.subarray(0, this.length)]));
    this.length = 0;
  }
}

function pluginLoader(job: Job): (path: string) => BufferSource {
  return (path) => {
    const file = job.plugins.find(({ name }) => name === fileName(path));
    if (file) return contents(file);
    throw new Error(path.endsWith(".wasm") ? "drop this file on the page" : "a browser runs only .wasm plugins");
  };
}

function check(job: Job): boolean {
  const plugins: Record<string, PluginInfo> = {};
  for (const file of job.plugins) {
    try {
      plugins[file.name] = describePlugin(contents(file));
    } catch {
      // If the pipeline uses it, its check says what is wrong.
    }
  }
  let mistakes = "";
  try {
    checkPipeline({ pipeline: job.pipeline, loadPlugin: pluginLoader(job) });
  } catch (error) {
    mistakes = messageOf(error);
  }
  report({ kind: "checked", mistakes, plugins });
  return mistakes === "";
}

function work(job: Job): Outcome {
  const nothing = { notes: [], printed: new Blob(), files: [] };
  const sound = job.output !== undefined || check(job);
  if (job.inputs.length === 0 || (!sound && !job.before)) return nothing;

  let shownAt = -Infinity;
  const blockBytes = Math.max(BLOCK_BYTES >> 9, Math.floor(BLOCK_BYTES / job.inputs.length));
  const [printed, outputs] = [new Output(), new Map<string, Output>()];
  const options = {
    inputs: job.inputs.map((file) => input(file, blockBytes)),
    loadPlugin: pluginLoader(job),
    onProgress(fraction: number) {
      if (fraction === 0 || performance.now() < shownAt + PROGRESS_MS) return;
      shownAt = performance.now();
      report({ kind: "progress", fraction });
    },
    // With a faulty pipeline there is still the input to show.
    pipeline: sound ? job.pipeline : "",
    print: printed.write,
    open(name: string) {
      const output = name === "-" ? printed : new Output();
      if (output !== printed) outputs.set(name, output);
      return output.write;
    },
  };
  try {
    const result: Partial<Outcome> =
      job.output === undefined
        ? preview({ ...options, before: job.before && sound })
        : { notes: reshape({ ...options, output: job.output }) };
    if (!sound) [result.before, result.after] = [result.after, undefined];
    const files = [...outputs].map(([name, output]) => output.file(name));
    return { ...nothing, ...result, printed: printed.file(""), files };
  } catch (error) {
    return { ...nothing, error: messageOf(error) };
  }
}

onmessage = ({ data }: MessageEvent<{ module: WebAssembly.Module; job: Job }>) => {
  init(data.module)
    .then(() => {
      const outcome = work(data.job);
      const arrays = [outcome.before, outcome.after].flatMap((t) => (t ? [t.starts, t.sizes, t.lookOf] : []));
      report(
        { kind: "done", outcome },
        arrays.map((array) => array.buffer as ArrayBuffer),
      );
    })
    .catch(reportError);
};

/** The package under Node: it loads itself, and can work on files. */

import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";

import { init, reshape, type Input, type PipelineOptions, type Write } from "./index.js";

export * from "./index.js";

await init(fs.readFileSync(new URL("bindings_bg.wasm", import.meta.url)));

/**
 * `reshape` on files, given by their paths. An earlier file is replaced only when the whole run has
 * succeeded, and missing folders are made. What plugins print goes to standard output, as does an
 * output named `-`. The paths of plugins count from the folder of `pipelineName`.
 */
export function reshapeFiles(options: PipelineOptions & { inputs: string[]; output?: string }): string[] {
  const descriptors: number[] = [];
  const drafts = new Map<string, string>();

  function openFile(path: string, flags: string): number {
    const descriptor = fs.openSync(path, flags);
    descriptors.push(descriptor);
    return descriptor;
  }

  function input(name: string): Input {
    const descriptor = openFile(name, "r");
    const read = (offset: number, into: Uint8Array): number => fs.readSync(descriptor, into, 0, into.length, offset);
    return { name, size: fs.fstatSync(descriptor).size, read };
  }

  const print: Write = (bytes) => void process.stdout.write(bytes.slice());

  function open(name: string): Write {
    if (name === "-") return print;
    const earlier = fs.statSync(name, { throwIfNoEntry: false });
    // Pipes and devices cannot be replaced.
    const inPlace = earlier && !earlier.isFile();
    const target = earlier?.isFile() ? fs.realpathSync(name) : name;
    fs.mkdirSync(dirname(target), { recursive: true });
    const draft = join(dirname(target), `.clscope-${randomUUID()}`);
    const descriptor = inPlace ? openFile(name, "w") : openFile(draft, "wx");
    if (!inPlace) drafts.set(draft, target);
    return (bytes) => fs.writeFileSync(descriptor, bytes);
  }

  try {
    const loadPlugin = (path: string): BufferSource =>
      fs.readFileSync(resolve(dirname(options.pipelineName ?? "."), path));
    const notes = reshape({ loadPlugin, ...options, inputs: options.inputs.map(input), open, print });
    drafts.forEach((target, draft) => fs.renameSync(draft, target));
    return notes;
  } finally {
    descriptors.forEach((descriptor) => fs.closeSync(descriptor));
    drafts.forEach((_, draft) => fs.rmSync(draft, { force: true }));
  }
}

/** Runs each job in a worker of its own. Ending the worker cancels the job and frees its memory. */

import type { PluginInfo, Timeline } from "../package/index.js";

export interface Job {
  /** Without any, the pipeline is only checked. */
  inputs: File[];
  pipeline: string;
  /** Third-party plugins. A pipeline finds them by the last part of their path. */
  plugins: File[];
  /** The trace to write. Without it, the job is a preview. */
  output?: string;
  /** Whether a preview includes the input's own timeline. */
  before?: boolean;
}

export interface Outcome {
  error?: string;
  before?: Timeline;
  after?: Timeline;
  notes: string[];
  printed: Blob;
  files: File[];
}

export type Report =
  /** The pipeline's mistakes, one a line, and each third-party plugin by its file's name. */
  | { kind: "checked"; mistakes: string; plugins: Record<string, PluginInfo> }
  | { kind: "progress"; fraction: number }
  | { kind: "done"; outcome: Outcome };

export class Runner {
  private static script = URL.createObjectURL(new Blob([ASSETS.worker], { type: "text/javascript" }));
  private worker?: Worker;

  constructor(private module: WebAssembly.Module) {}

  /** Starts a job in place of any that is running. */
  start(job: Job, listen: (report: Report) => void): void {
    this.cancel();
    const worker = (this.worker = new Worker(Runner.script));
    const pass = (report: Report): void => {
      if (this.worker !== worker) return;
      if (report.kind === "done") this.cancel();
      listen(report);
    };
    worker.onmessage = (event: MessageEvent<Report>) => pass(event.data);
    worker.onerror = (event) => {
      const error = event.message || "the worker could not start";
      pass({ kind: "done", outcome: { error, notes: [], printed: new Blob(), files: [] } });
    };
    worker.postMessage({ module: this.module, job });
  }

  cancel(): void {
    this.worker?.terminate();
    this.worker = undefined;
  }
}

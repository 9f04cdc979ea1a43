/** The page: ties the files, the pipeline, the timelines and the downloads together. */

import { init } from "../package/index.js";
import { byId, messageOf, save } from "./dom.js";
import { onFiles, readPipeline, unpack } from "./files.js";
import { size } from "./format.js";
import { Runner, type Job } from "./jobs.js";
import { canOpenPerfetto, handOver, openPerfetto } from "./perfetto.js";
import { PipelineEditor } from "./pipeline/editor.js";
import { complain, Progress, showOutputs } from "./status.js";
import { TimelinePair } from "./timeline/pair.js";

/** How long typing may pause before the pipeline is run again. */
const SETTLE_MS = 200;

class Page {
  private inputs: File[] = [];
  private plugins = new Map<string, File>();
  private editor = new PipelineEditor(() => this.pipelineChanged());
  private timelines = new TimelinePair();
  private previewer: Runner;
  private writer: Runner;
  private previewing = new Progress(byId("previewing"), () => this.stopPreview("cancelled"));
  private writing = new Progress(byId("writing"), () => this.stopWriting());
  private timer?: number;
  /** Perfetto's tab, while it waits for the trace that is being written. */
  private waitingTab?: Window;

  constructor(module: WebAssembly.Module) {
    [this.previewer, this.writer] = [new Runner(module), new Runner(module)];
    onFiles((files) => this.take(files).catch((error) => complain(messageOf(error))));
    // A newcomer should see at once what the page is for.
    byId("try").addEventListener("click", () => this.editor.text || this.editor.load(ASSETS.presets.collapsed));
    byId("resume").onclick = () => this.preview();
    for (const button of document.querySelectorAll<HTMLButtonElement>("[data-download]")) {
      button.onclick = () => this.write(button.value, async (trace) => save(trace.name, trace));
    }
    const perfetto = byId<HTMLButtonElement>("perfetto");
    perfetto.onclick = () => this.sendToPerfetto();
    if (!canOpenPerfetto) {
      perfetto.disabled = true;
      perfetto.title = "Perfetto takes a trace only from a page that is served over HTTP.";
    }
    this.setState("empty");
  }

  /** The style sheet shows and hides parts of the page by this. */
  private setState(state: "empty" | "working" | "ready" | "faulty" | "failed" | "cancelled"): void {
    document.body.dataset.state = state;
    byId<HTMLFieldSetElement>("exports").disabled = ["empty", "faulty", "failed"].includes(state);
  }

  private job(): Job {
    return { inputs: this.inputs, pipeline: this.editor.text, plugins: [...this.plugins.values()] };
  }

  /** Pipelines and plugins are known by their endings. All other files are the inputs of one run. */
  private async take(files: File[]): Promise<void> {
    const ending = (pattern: RegExp): File[] => files.filter((file) => pattern.test(file.name));
    const [pipelines, plugins] = [ending(/\.toml$/i), ending(/\.wasm$/i)];
    if (pipelines.length > 1) throw new Error("Give one pipeline file at a time.");
    if (pipelines.length > 0) this.editor.load(await readPipeline(pipelines[0]));
    for (const plugin of plugins) {
      this.plugins.set(plugin.name, plugin);
      this.editor.addFile(plugin.name);
    }
    const inputs = files.filter((file) => !pipelines.includes(file) && !plugins.includes(file));
    if (inputs.length === 0) return;
    this.inputs = inputs;
    const names = inputs.map((file) => file.name).join(", ");
    byId("input-name").textContent = names;
    byId("input-size").textContent = size(inputs.reduce((sum, file) => sum + file.size, 0));
    document.title = `${names} – clscope`;
    this.timelines.clear();
    this.preview();
  }

  private pipelineChanged(): void {
    this.stopPreview("working");
    this.timer = setTimeout(() => this.preview(), SETTLE_MS);
  }

  private stopPreview(state: "working" | "ready" | "faulty" | "failed" | "cancelled"): void {
    clearTimeout(this.timer);
    this.previewer.cancel();
    this.previewing.stop();
    this.setState(this.inputs.length > 0 ? state : "empty");
  }

  private preview(): void {
    this.stopPreview("working");
    complain("");
    if (this.inputs.length > 0) this.previewing.start("Reading");
    let faulty = false;
    this.previewer.start({ ...this.job(), before: !this.timelines.hasBefore }, async (report) => {
      if (report.kind === "checked") {
        faulty = report.mistakes !== "";
        this.editor.checked(report.mistakes, report.plugins);
      } else if (report.kind === "progress") {
        this.previewing.advance(report.fraction);
      } else {
        const { error = "", before, after } = report.outcome;
        complain(error);
        if (!faulty || before) this.timelines.show(before, after);
        this.stopPreview(error ? "failed" : faulty ? "faulty" : "ready");
        await showOutputs(report.outcome);
      }
    });
  }

  private stopWriting(): void {
    this.writer.cancel();
    this.writing.stop();
    this.waitingTab?.close();
    this.waitingTab = undefined;
  }

  /** Runs the whole pipeline, with its last trace sent to a file with this ending. */
  private write(ending: string, deliver: (trace: File) => Promise<void>): void {
    const output = `${this.inputs[0].name.replace(/(\.[^.]+)?(\.gz)?$/i, "")}-reshaped${ending}`;
    this.stopWriting();
    complain("");
    this.writing.start(`Writing ${ending}`);
    this.writer.start({ ...this.job(), output }, async (report) => {
      if (report.kind === "progress") this.writing.advance(report.fraction);
      if (report.kind !== "done") return;
      const { error = "", files } = report.outcome;
      const trace = files.find((file) => file.name === output);
      if (trace) this.waitingTab = undefined;
      this.stopWriting();
      if (!trace) return complain(error);
      await showOutputs({ ...report.outcome, files: files.filter((file) => file !== trace) });
      await deliver(trace).catch((failure) => complain(messageOf(failure)));
    });
  }

  private sendToPerfetto(): void {
    try {
      const tab = openPerfetto();
      this.write(".pftrace", (trace) => handOver(tab, trace));
      this.waitingTab = tab;
    } catch (error) {
      complain(messageOf(error));
    }
  }
}

async function start(): Promise<void> {
  const module = await WebAssembly.compile(await unpack(ASSETS.wasm));
  await init(module);
  new Page(module);
}

start().catch((error) => complain(`clscope cannot start in this browser: ${messageOf(error)}`));

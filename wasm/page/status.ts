/** What the page tells the user about a job: progress, failure, notes and further outputs. */

import { byId, fill, make, save } from "./dom.js";
import { size } from "./format.js";
import type { Outcome } from "./jobs.js";

const SHOWN_BYTES = 64 << 10;

/** A line that shows a job's progress, with a button that cancels it. */
export class Progress {
  private bar = make("progress", { ariaLabel: "Progress" });
  private label = make("span");

  constructor(
    private line: HTMLElement,
    onCancel: () => void,
  ) {
    fill(line, this.label, this.bar, make("button", { onclick: onCancel }, "Cancel"));
  }

  start(doing: string): void {
    this.label.textContent = doing;
    this.bar.value = 0;
    this.line.hidden = false;
  }

  advance(fraction: number): void {
    this.bar.value = fraction;
  }

  stop(): void {
    this.line.hidden = true;
  }
}

/** Shows a failure; an empty message hides it. */
export function complain(message: string): void {
  byId("failure").textContent = message;
}

export async function showOutputs({
  notes,
  printed,
  files,
}: Pick<Outcome, "notes" | "printed" | "files">): Promise<void> {
  const text = (await printed.slice(0, SHOWN_BYTES).text()).trimEnd();
  const cut = printed.size > SHOWN_BYTES;
  const offer = (file: File): Node =>
    make("button", { onclick: () => save(file.name, file) }, `${file.name} (${size(file.size)})`);
  const offered = cut ? [new File([printed], "printed.txt"), ...files] : files;
  fill(
    byId("outputs"),
    ...notes.map((note) => make("p", { className: "warning" }, note)),
    text && make("pre", { tabIndex: 0 }, cut ? `${text}…` : text),
    offered.length > 0 && make("p", { className: "offers" }, "Also written:", ...offered.map(offer)),
  );
}

/** The pipeline, as forms and as TOML. The text is the truth: the forms only rewrite it. */

import { plugins, type Entry, type PluginInfo } from "../../package/index.js";
import { byId, fill, make, messageOf, save } from "../dom.js";
import { fileName } from "../format.js";
import { optionField } from "./option-field.js";
import { formatSteps, parseSteps, stepAt, stepOf, withOptions, type Step, type Steps } from "./steps.js";

export class PipelineEditor {
  private source = byId<HTMLTextAreaElement>("toml");
  private list = byId("steps");
  private builtIn = plugins();
  private dropped: Record<string, PluginInfo> = {};
  private steps: Steps = { heading: "", list: [] };
  private mistakes: { line: number; message: string }[] = [];
  /** The positions of the steps whose options are showing. */
  private unfolded: boolean[] = [];

  constructor(private onChange: () => void) {
    this.source.oninput = () => this.readSource();
    byId("save-pipeline").onclick = () => save("pipeline.toml", new Blob([this.text]));
    byId("clear-pipeline").onclick = () => this.load("");

    const presets = Object.entries(ASSETS.presets).map(([name, text]) => {
      const title = text
        .match(/^(#.*\n)*/)?.[0]
        .replace(/^# ?/gm, "")
        .trim();
      return make("button", { title, value: name, onclick: () => this.load(text) }, name);
    });
    fill(byId("presets"), ...presets);

    const choices = this.builtIn.map(({ name, about }) => {
      const onclick = (): void => {
        byId("plugin-menu").hidePopover();
        this.add({ name, options: {} });
      };
      return make("button", { value: name, onclick }, make("code", {}, name), make("small", {}, about));
    });
    fill(byId("plugin-choices"), ...choices);
    const filter = byId<HTMLInputElement>("plugin-filter");
    const narrow = (): void => {
      for (const choice of choices) {
        choice.hidden = !choice.textContent?.toLowerCase().includes(filter.value.trim().toLowerCase());
      }
    };
    filter.oninput = narrow;
    byId("plugin-menu").onbeforetoggle = () => {
      filter.value = "";
      narrow();
    };
    filter.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      const named = choices.find((choice) => choice.value === filter.value.trim());
      (named ?? choices.find((choice) => !choice.hidden))?.click();
    };
    this.render();
  }

  get text(): string {
    return this.source.value;
  }

  load(text: string): void {
    this.source.value = text;
    this.unfolded = [];
    this.readSource();
  }

  /** Adds a step where the command line's `--plugin` would: a writer last, others before the writers. */
  add(entry: Entry): void {
    if (this.list.inert) {
      // The steps are those of an earlier text, which must not replace what the user has typed since.
      return this.load(`${this.text.trimEnd()}\n\n${stepOf(entry).text}\n`);
    }
    const writes = (each: Entry): boolean => Boolean(this.describe(each)?.extensions.length);
    const writer = writes(entry) ? -1 : this.steps.list.findIndex((step) => writes(step.entry));
    const at = writer < 0 ? this.steps.list.length : writer;
    this.steps.list.splice(at, 0, stepOf(entry));
    this.unfolded.splice(at, 0, true);
    this.rearranged(at, ".options :is(input, select, textarea)");
  }

  /** Adds a step for a dropped plugin, unless the pipeline already names it. */
  addFile(name: string): void {
    const named = this.steps.list.some(({ entry }) => entry.path !== undefined && fileName(entry.path) === name);
    if (named) this.onChange();
    else this.add({ path: name, options: {} });
  }

  /** Shows the result of checking the current text. */
  checked(mistakes: string, dropped: Record<string, PluginInfo>): void {
    this.mistakes = (mistakes ? mistakes.split(/\n(?=pipeline\.toml:)/) : []).map((text) => {
      const [, line = "0", message] = /^(?:pipeline\.toml:(\d+): )?([^]*)/.exec(text) ?? [];
      return { line: Number(line), message };
    });
    if (JSON.stringify(dropped) === JSON.stringify(this.dropped)) return this.showMistakes();
    this.dropped = dropped;
    this.render();
  }

  private describe({ name, path }: Entry): PluginInfo | undefined {
    return path === undefined ? this.builtIn.find((plugin) => plugin.name === name) : this.dropped[fileName(path)];
  }

  private readSource(): void {
    this.mistakes = [];
    try {
      this.steps = parseSteps(this.text);
      this.list.inert = false;
    } catch (error) {
      this.list.inert = true;
      this.checked(messageOf(error), this.dropped);
    }
    this.render();
    this.onChange();
  }

  private writeSource(): void {
    this.source.value = formatSteps(this.steps);
    this.mistakes = [];
    this.showMistakes();
    this.onChange();
  }

  /** Follows a change to the list, and gives the focus back to a control of the step now at `at`. */
  private rearranged(at: number, control: string): void {
    this.writeSource();
    this.render();
    const card = this.list.children[at];
    const target = card?.querySelector(`${control}:enabled`) ?? card?.querySelector("input") ?? byId("add-plugin");
    (target as HTMLElement).focus();
  }

  private render(): void {
    this.unfolded = this.steps.list.map((_, at) => this.unfolded[at] ?? false);
    fill(this.list, ...this.steps.list.map((step, at) => this.card(step, at)));
    this.showMistakes();
  }

  private card(step: Step, at: number): HTMLElement {
    const { list } = this.steps;
    const plugin = this.describe(step.entry);
    const name = step.entry.name ?? fileName(step.entry.path ?? "");
    const button = (className: string, label: string, sign: string, onclick: () => void, disabled = false): Node =>
      make("button", { className, title: label, ariaLabel: `${label} ${name}`, onclick, disabled }, sign);
    const move = (to: number, control: string) => (): void => {
      for (const each of [list, this.unfolded] as unknown[][]) each.splice(to, 0, ...each.splice(at, 1));
      this.rearranged(to, control);
    };
    const remove = (): void => {
      for (const each of [list, this.unfolded]) each.splice(at, 1);
      this.rearranged(Math.min(at, list.length - 1), ".remove");
    };
    const power = make("input", { type: "checkbox", role: "switch", checked: step.on });
    power.onchange = () => {
      list[at].on = power.checked;
      this.writeSource();
    };
    const fields = (plugin?.options ?? []).map((option) =>
      optionField(option, step.entry.options[option.key], (value) => {
        const options = { ...list[at].entry.options, [option.key]: value ?? null };
        list[at] = withOptions(list[at], options);
        this.writeSource();
      }),
    );
    const given = Object.keys(step.entry.options).join(", ");
    const summary = make("summary", {}, given ? `Options: ${given}` : "Options");
    const options = make("details", { className: "options", open: this.unfolded[at] }, summary, ...fields);
    options.ontoggle = () => (this.unfolded[at] = options.open);
    return make(
      "li",
      {},
      make(
        "div",
        { className: "step-head" },
        make("label", { title: name }, power, make("code", {}, name)),
        button("up", "Move up", "↑", move(at - 1, ".up"), at === 0),
        button("down", "Move down", "↓", move(at + 1, ".down"), at === list.length - 1),
        button("remove", "Remove", "×", remove),
      ),
      make("small", {}, plugin?.about),
      fields.length > 0 && options,
      make("p", { className: "mistake" }),
    );
  }

  /** Puts each mistake in its step's form, and marks its line of the text. */
  private showMistakes(): void {
    const inStep = (at: number): string[] =>
      this.mistakes.flatMap(({ line, message }) => (stepAt(this.text, line) === at ? message : []));
    this.list.querySelectorAll(".mistake").forEach((element, at) => {
      element.textContent = this.list.inert ? "" : inStep(at).join("\n");
    });
    const faulty = new Set(this.mistakes.map(({ line }) => line));
    const lines = this.text
      .split("\n")
      .map((text, at) =>
        make("div", { className: faulty.has(at + 1) ? "faulty" : /^\s*#/.test(text) ? "comment" : "" }, text),
      );
    fill(byId("toml-lines"), ...lines);
    const notices = this.mistakes.map(({ line, message }) => (line ? `Line ${line}: ${message}` : message));
    byId("toml-mistakes").textContent = notices.join("\n");
    this.source.ariaInvalid = String(notices.length > 0);
    for (const button of byId("presets").querySelectorAll("button")) {
      button.ariaPressed = String(ASSETS.presets[button.value] === this.text);
    }
  }
}

/**
 * A pipeline file as a list of steps. Each step keeps its own text, so that the user's comments
 * survive changes made in the forms. A step that is switched off is commented out with `#~`.
 */

import { formatPipeline, parsePipeline, type Entry } from "../../package/index.js";

export interface Step {
  entry: Entry;
  on: boolean;
  /** Its text when it is on, with the comments right above it. */
  text: string;
}

export interface Steps {
  /** The comments at the top of the file. */
  heading: string;
  list: Step[];
}

const OFF = /^#~ ?/gm;
const START = /^(#~)?[ \t]*\[\[\s*plugin\s*\]\]/;
const COMMENT = /^\s*#/;
const STRING_OR_COMMENT = /"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\])*"|'[^']*'|#.*/g;

export function stepOf(entry: Entry): Step {
  return { entry, on: true, text: formatPipeline([entry]).trim() };
}

/** Throws if the text is not a pipeline. */
export function parseSteps(text: string): Steps {
  const entries = parsePipeline(text);
  try {
    const steps = split(text);
    const active = steps.list.filter((step) => step.on).map((step) => step.entry);
    if (JSON.stringify(active) === JSON.stringify(entries)) return steps;
  } catch {
    // TOML has other ways to write a list of tables, which cannot be split by lines.
  }
  return { heading: "", list: entries.map(stepOf) };
}

function split(text: string): Steps {
  const lines = text.split("\n");
  const heads = lines.flatMap((line, index) => (START.test(line) ? [index] : []));
  const starts = heads.map((index) => {
    while (index > 0 && COMMENT.test(lines[index - 1]) && !lines[index - 1].startsWith("#~")) index--;
    return index;
  });
  const list = starts.map((start, index) => {
    const on = !lines[heads[index]].startsWith("#~");
    const block = lines
      .slice(start, starts[index + 1])
      .join("\n")
      .trim();
    const text = on ? block : block.replace(OFF, "");
    return { entry: parsePipeline(text)[0], on, text };
  });
  return { heading: lines.slice(0, starts[0]).join("\n").trim(), list };
}

function textOf(step: Step): string {
  return step.on ? step.text : step.text.replace(/^(?![ \t]*(#|$))/gm, "#~ ");
}

export function formatSteps(steps: Steps): string {
  return [steps.heading, ...steps.list.map(textOf)].flatMap((text) => (text ? `${text}\n` : [])).join("\n");
}

/** The step with other options. Comments among them move below them. */
export function withOptions(step: Step, options: Entry["options"]): Step {
  const fresh = stepOf({ ...step.entry, options });
  const [, above = "", body = ""] = /^((?:\s*#.*\n)*)([^]*)/.exec(step.text) ?? [];
  const comments = body.match(STRING_OR_COMMENT)?.filter((match) => match.startsWith("#")) ?? [];
  return { ...fresh, on: step.on, text: above + [fresh.text, ...comments].join("\n") };
}

/** The position among the steps of the one that has this line of `text`, counted from 1. */
export function stepAt(text: string, line: number): number {
  return text.split("\n", line).filter((each) => START.test(each)).length - 1;
}

/** How files reach the page: dropped, picked or bundled. */

import { byId } from "./dom.js";

/** Unpacks one of the `ASSETS`. */
export function unpack(base64: string): Promise<ArrayBuffer> {
  const packed = new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

export function onFiles(take: (files: File[]) => void): void {
  const picker = byId<HTMLInputElement>("picker");
  picker.onchange = () => {
    take([...(picker.files ?? [])]);
    picker.value = "";
  };
  for (const button of document.querySelectorAll<HTMLElement>("[data-pick]")) {
    button.onclick = () => Object.assign(picker, { accept: button.dataset.pick }).click();
  }
  for (const button of document.querySelectorAll<HTMLElement>("[data-sample]")) {
    button.onclick = async () => take([new File([await unpack(ASSETS.sample)], "demo.json")]);
  }

  const hint = byId("drop-hint");
  const welcome = (event: DragEvent): void => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    hint.hidden = false;
  };
  addEventListener("dragenter", welcome);
  addEventListener("dragover", welcome);
  addEventListener("dragleave", (event) => (hint.hidden ||= event.relatedTarget === null));
  addEventListener("drop", (event) => {
    hint.hidden = true;
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    take([...event.dataTransfer.files]);
  });
}

/** A pipeline file's text, under the command line's rules for size and encoding. */
export async function readPipeline(file: File): Promise<string> {
  if (file.size > 1 << 20) throw new Error(`${file.name}: a pipeline file may be 1 MiB at most`);
  const reader = new FileReader();
  await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsText(file));
  if (typeof reader.result !== "string") throw new Error(`${file.name}: ${reader.error?.message}`);
  const damaged = reader.result.split("\n").findIndex((line) => !/^\s*#/.test(line) && line.includes("\ufffd"));
  if (damaged >= 0) throw new Error(`${file.name}:${damaged + 1}: this is not UTF-8; save the file as UTF-8`);
  return reader.result;
}

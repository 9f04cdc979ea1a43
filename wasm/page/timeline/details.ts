/** The card that describes one mark. */

import { byId, fill, make } from "../dom.js";
import { count, duration, moment } from "../format.js";
import type { Model } from "./model.js";

const card = byId("details");

export function hideDetails(): void {
  card.hidden = true;
}

/** Shows the card near a point of the window. */
export function showDetails(model: Model, index: number, x: number, y: number): void {
  const [{ row }, look] = [model.laneOf(index), model.look(index)];
  const size = model.timeline.sizes[index];
  const given = (look.details ?? "").split("\n").filter(Boolean);
  const facts = [
    row.counter ? ["value", count(size)] : ["duration", duration(size)],
    ["start", moment(model.timeline.starts[index])],
    ["track", row.name],
    ...(look.source === null ? [] : [["ran on", look.source]]),
    ...given.map((line) => line.split(/: (.*)/, 2)),
  ];
  fill(
    card,
    make("strong", {}, look.name),
    make("small", {}, [look.category, ...look.remarks].filter(Boolean).join(" · ")),
    make("dl", {}, ...facts.flatMap(([key, value]) => [make("dt", {}, key), make("dd", {}, value)])),
    look.details === null && make("small", {}, "Its arguments are only in the download."),
  );
  card.hidden = false;
  const place = (at: number, length: number, room: number): string =>
    `${Math.max(4, at + 14 + length < room ? at + 14 : at - 14 - length)}px`;
  card.style.left = place(x, card.offsetWidth, innerWidth);
  card.style.top = place(y, card.offsetHeight, innerHeight);
}

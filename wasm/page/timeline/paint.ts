/** Draws a timeline on a canvas. Only the lanes in view cost any time. */

import { moment } from "../format.js";
import { HEADING_HEIGHT, heading, seek, type Lane, type Model } from "./model.js";
import { BANDS, strip } from "./strip.js";
import type { Viewport } from "./viewport.js";

/** The width of the track names. */
export const GUTTER = 176;
const TICK_SPACING = 105;
/** Fewer letters of a name than this say nothing. */
const SHORTEST = 6;
const FONT = "11px system-ui, sans-serif";
const SLICE_INK = "#10151c";

export interface Scene {
  model: Model;
  /** Each look's colour, as 0xRRGGBB. */
  colours: Uint32Array;
  viewport: Viewport;
  scrollTop: number;
  /** Marks to draw a frame around. */
  framed: number[];
  /** A stretch that is being dragged out, in pixels. */
  band?: [number, number];
}

interface Surface {
  pen: CanvasRenderingContext2D;
  width: number;
  height: number;
  /** The width of the part that shows time. */
  plot: number;
  ink(name: string): string;
}

const strips = new OffscreenCanvas(1, 1);

/** Clears a canvas, and sizes it to the screen's pixels. */
function surface(canvas: HTMLCanvasElement): Surface {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, { font: FONT, textBaseline: "middle", imageSmoothingEnabled: false });
  const style = getComputedStyle(canvas);
  return { pen, width, height, plot: width - GUTTER, ink: (name) => style.getPropertyValue(`--${name}`) };
}

/** Writes as much of a text as fits. */
function write(pen: CanvasRenderingContext2D, text: string, x: number, y: number, width: number): void {
  let shown = text.length > 400 ? `${text.slice(0, 400)}…` : text;
  for (let length = shown.length, needs; (needs = pen.measureText(shown).width) > width;) {
    length = Math.min(length - 1, Math.floor((length * width) / needs));
    if (length < SHORTEST) return;
    shown = `${text.slice(0, length - 1)}…`;
  }
  pen.fillText(shown, x, y);
}

export function paintRuler(canvas: HTMLCanvasElement, viewport: Viewport): void {
  const { pen, height, plot, ink } = surface(canvas);
  const { times, stepNs } = viewport.ticks(plot / TICK_SPACING);
  const scaleNs = Math.max(Math.abs(viewport.startNs), Math.abs(viewport.timeAt(1)));
  for (const ns of times) {
    const x = Math.round(GUTTER + viewport.fractionAt(ns) * plot);
    pen.fillStyle = ink("line");
    pen.fillRect(x, 4, 1, height);
    pen.fillStyle = ink("muted");
    const label = moment(ns, stepNs, scaleNs);
    if (x + 4 + pen.measureText(label).width <= GUTTER + plot) pen.fillText(label, x + 4, height / 2);
  }
}

export function paint(canvas: HTMLCanvasElement, scene: Scene | undefined): void {
  const area = surface(canvas);
  if (!scene || area.plot < 1) return;
  const { pen, height, plot, ink } = area;
  const { model, viewport, scrollTop } = scene;

  pen.fillStyle = ink("grid");
  for (const ns of viewport.ticks(plot / TICK_SPACING).times) {
    pen.fillRect(Math.round(GUTTER + viewport.fractionAt(ns) * plot), 0, 1, height);
  }
  pen.translate(0, -scrollTop);
  const lanes = model.lanes.slice(model.laneBelow(scrollTop), model.laneBelow(scrollTop + height + HEADING_HEIGHT) + 1);
  paintNames(area, lanes, scrollTop);
  paintSlices(
    area,
    scene,
    lanes.filter((lane) => !lane.row.counter),
  );
  for (const lane of lanes) if (lane.row.counter) paintCounter(area, scene, lane);

  Object.assign(pen, { strokeStyle: ink("text"), lineWidth: 1.5 });
  for (const index of scene.framed) {
    const lane = model.laneOf(index);
    const [from, to] = [model.timeline.starts[index], model.endOf(lane, index)].map((ns) => viewport.fractionAt(ns));
    if (to < 0 || from > 1) continue;
    const left = Math.max(0, from) * plot;
    pen.strokeRect(GUTTER + left, lane.top, Math.max(2, Math.min(1, to) * plot - left), lane.height - 1);
  }
  if (scene.band) {
    pen.fillStyle = ink("band");
    pen.fillRect(scene.band[0], scrollTop, scene.band[1] - scene.band[0], height);
  }
}

function paintNames({ pen, width, ink }: Surface, lanes: Lane[], scrollTop: number): void {
  for (const [at, { row, top, height, startsRow, startsProcess }] of lanes.entries()) {
    const edge = Math.round(top - 3);
    if (startsProcess) {
      pen.fillStyle = ink("sunken");
      pen.fillRect(0, edge - HEADING_HEIGHT + 1, width, HEADING_HEIGHT);
      Object.assign(pen, { fillStyle: ink("text"), font: `600 ${FONT}` });
      write(pen, heading(row), 10, edge - HEADING_HEIGHT / 2 + 1, width - 20);
      pen.font = FONT;
    } else if (startsRow) {
      pen.fillStyle = ink("grid");
      pen.fillRect(0, edge, width, 1);
    }
    // A row whose first lane has scrolled away keeps its name in view.
    if (!startsRow && at > 0) continue;
    const y = (lanes[at + 1]?.row === row ? Math.max(top, scrollTop) : top) + height / 2;
    pen.fillStyle = ink("text");
    write(pen, row.name, 10, y, GUTTER - 16);
  }
}

function paintSlices({ pen, plot }: Surface, scene: Scene, lanes: Lane[]): void {
  if (lanes.length === 0) return;
  const columns = Math.ceil(plot * devicePixelRatio);
  const image = new ImageData(columns, lanes.length * BANDS);
  const pixels = new Uint32Array(image.data.buffer);
  const captions = lanes.flatMap((lane, at) => strip(scene, lane, pixels.subarray(at * BANDS * columns), columns));
  if (strips.width !== columns || strips.height < image.height) [strips.width, strips.height] = [columns, image.height];
  strips.getContext("2d")?.putImageData(image, 0, 0);
  for (const [at, { top, height }] of lanes.entries()) {
    pen.drawImage(strips, 0, at * BANDS, columns, BANDS, GUTTER, Math.round(top), plot, height - 1);
  }
  for (const { text, x, width, top, dimmed } of captions) {
    pen.fillStyle = dimmed ? "#80889299" : SLICE_INK;
    write(pen, text, GUTTER + x + 4, Math.round(top) + 9, width - 7);
  }
}

/** Each column shows the sample that is in force there, or the highest of a few that fall in it. */
function paintCounter({ pen, plot, ink }: Surface, { model, viewport }: Scene, lane: Lane): void {
  const { starts, sizes } = model.timeline;
  pen.beginPath();
  let index = seek(starts, lane.first, lane.end, viewport.startNs);
  for (let x = 0; x < plot; x++) {
    const next = seek(starts, index, lane.end, viewport.timeAt((x + 1) / plot));
    const stride = Math.ceil((next - index + 1) / 64);
    let value = 0;
    for (let at = Math.max(lane.first, index - 1); at < next; at += stride)
      value = Math.max(value, Math.abs(sizes[at]));
    if (value > 0)
      pen.rect(GUTTER + x, lane.top + lane.height - 1, 1, -Math.max(1, (value / lane.peak) * (lane.height - 2)));
    index = next;
  }
  pen.fillStyle = ink("counter");
  pen.fill();
}

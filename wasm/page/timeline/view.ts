/** One timeline on the screen, and what the mouse and the keys do to it. */

import type { Timeline } from "../../package/index.js";
import type { Palette } from "./colours.js";
import { hideDetails, showDetails } from "./details.js";
import { HEADING_HEIGHT, Model } from "./model.js";
import { GUTTER, paint } from "./paint.js";
import type { Viewport } from "./viewport.js";

/** How far from a mark the pointer may be, and how far it may move during a click, in pixels. */
const REACH = 4;

export class TimelineView {
  model?: Model;
  private colours = new Uint32Array();
  private canvas: HTMLCanvasElement;
  private selected?: number;
  private hovered?: number;
  /** Where the pointer is, as a fraction of the width. Keys zoom there. */
  private pointer?: number;
  private drag?: { x: number; y: number; moved: boolean; band?: [number, number] };
  private frameRequested = false;

  /** `scroller` holds an element that is as tall as all the rows, and in that a canvas that stays in view. */
  constructor(
    private scroller: HTMLElement,
    private viewport: Viewport,
  ) {
    const canvas = (this.canvas = scroller.querySelector("canvas") as HTMLCanvasElement);
    viewport.addEventListener("change", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(scroller);
    scroller.onscroll = () => this.redraw();
    scroller.onkeydown = (event) => this.press(event);
    scroller.onblur = hideDetails;
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.onpointerdown = (event) => this.grab(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = () => (this.drag = undefined);
    canvas.onpointerleave = () => this.hover(undefined);
    canvas.ondblclick = () => this.zoomToSelected();
  }

  show(timeline: Timeline | undefined): void {
    this.model = timeline && new Model(timeline);
    this.selected = this.hovered = undefined;
    this.scroller.style.setProperty("--rows-height", `${Math.ceil(this.model?.height ?? 0)}px`);
    hideDetails();
    this.redraw();
  }

  colour(palette: Palette): void {
    this.colours = Uint32Array.from(this.model?.timeline.looks ?? [], (look) => palette.of(look));
    this.redraw();
  }

  /** Dims all but the events with this text in their name, and returns how many those are. */
  search(text: string): number {
    this.redraw();
    return this.model?.search(text) ?? 0;
  }

  goToMatch(direction: 1 | -1): void {
    const match = this.model?.nextMatch(this.selected, direction);
    if (match === undefined) return;
    this.selected = match;
    this.zoomToSelected(20);
  }

  redraw(): void {
    if (this.frameRequested) return;
    this.frameRequested = true;
    requestAnimationFrame(() => {
      this.frameRequested = false;
      const { model, colours, viewport, scroller } = this;
      this.canvas.style.height = `${scroller.clientHeight}px`;
      const framed = [this.selected, this.hovered].filter((index) => index !== undefined);
      const scrollTop = Math.round(scroller.scrollTop);
      paint(this.canvas, model && { model, colours, viewport, scrollTop, framed, band: this.drag?.band });
    });
  }

  private get plot(): number {
    return this.canvas.clientWidth - GUTTER;
  }

  private fractionAt(x: number): number {
    return (x - GUTTER) / this.plot;
  }

  private wheel(event: WheelEvent): void {
    if (event.offsetX < GUTTER && !event.ctrlKey) return;
    event.preventDefault();
    const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.viewport.pan(((event.deltaX || event.deltaY) * scale) / this.plot);
    } else {
      this.viewport.zoom(2 ** ((event.deltaY * scale) / 200), Math.max(0, this.fractionAt(event.offsetX)));
    }
    this.hover(event);
  }

  private grab(event: PointerEvent): void {
    if (event.button !== 0) return;
    const x = Math.max(GUTTER, event.offsetX);
    this.drag = { x: event.clientX, y: event.clientY, moved: false, band: event.shiftKey ? [x, x] : undefined };
    this.canvas.setPointerCapture(event.pointerId);
  }

  private move(event: PointerEvent): void {
    const { drag } = this;
    if (!drag) return this.hover(event);
    const [dx, dy] = [drag.x - event.clientX, drag.y - event.clientY];
    if (!drag.moved && Math.hypot(dx, dy) < REACH) return;
    Object.assign(drag, { x: event.clientX, y: event.clientY, moved: true });
    this.hover(undefined);
    if (drag.band) {
      drag.band[1] = Math.max(GUTTER, event.offsetX);
      this.redraw();
    } else {
      this.viewport.pan(dx / this.plot);
      this.scroller.scrollTop += dy;
    }
  }

  private release(event: PointerEvent): void {
    const { drag, viewport } = this;
    this.drag = undefined;
    if (drag?.moved && drag.band) {
      const [from, to] = drag.band.map((x) => viewport.timeAt(this.fractionAt(x)));
      viewport.show(Math.min(from, to), Math.abs(to - from));
    } else if (drag && !drag.moved) {
      this.hover(event);
      this.selected = this.hovered;
    }
    this.redraw();
  }

  private hover(event: MouseEvent | undefined): void {
    const { model, viewport } = this;
    const y = (event?.offsetY ?? 0) + this.scroller.scrollTop;
    const lane = event && model?.lanes[model.laneBelow(y)];
    const under = lane && lane.top <= y ? lane : undefined;
    this.pointer = event && event.offsetX >= GUTTER ? this.fractionAt(event.offsetX) : undefined;
    this.canvas.title = under && this.pointer === undefined ? under.row.name : "";

    const near = under && this.pointer !== undefined && model?.nearest(under, viewport.timeAt(this.pointer));
    const hovered = near && near.distanceNs <= (REACH / this.plot) * viewport.spanNs ? near.index : undefined;
    if (hovered !== this.hovered) this.redraw();
    this.hovered = hovered;
    if (event && model && hovered !== undefined) showDetails(model, hovered, event.clientX, event.clientY);
    else hideDetails();
  }

  private press(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { viewport, model, selected } = this;
    const marked = model && selected !== undefined ? viewport.fractionAt(model.timeline.starts[selected]) : -1;
    const anchor = this.pointer ?? (marked >= 0 && marked <= 1 ? marked : 0.5);
    const zoom = (factor: number) => (): void => viewport.zoom(factor, anchor);
    const actions: Record<string, () => void> = {
      w: zoom(1 / 1.4),
      "+": zoom(1 / 1.4),
      "=": zoom(1 / 1.4),
      s: zoom(1.4),
      "-": zoom(1.4),
      a: () => viewport.pan(-0.15),
      d: () => viewport.pan(0.15),
      0: () => viewport.showAll(),
      f: () => this.zoomToSelected(),
      arrowleft: () => this.step(-1, 0),
      arrowright: () => this.step(1, 0),
      arrowup: () => this.step(0, -1),
      arrowdown: () => this.step(0, 1),
      escape: () => (this.selected = undefined),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    hideDetails();
    this.hovered = undefined;
    action();
    this.redraw();
  }

  /** Moves the selection along its lane, or to another lane. */
  private step(along: number, down: number): void {
    const { model, selected, viewport } = this;
    if (!model?.lanes.length) return;
    if (selected === undefined) {
      const lane = model.lanes[model.laneBelow(this.scroller.scrollTop)];
      this.selected = model.nearest(lane, viewport.startNs).index;
    } else {
      const lane = model.laneOf(selected);
      const other = model.lanes[model.laneBelow(lane.top) + down] ?? lane;
      this.selected =
        other === lane
          ? Math.max(lane.first, Math.min(selected + along, lane.end - 1))
          : model.nearest(other, Math.max(model.timeline.starts[selected], viewport.startNs)).index;
    }
    this.revealSelected();
  }

  private zoomToSelected(times = 1.5): void {
    const { model, selected } = this;
    if (!model || selected === undefined) return;
    const [from, to] = [model.timeline.starts[selected], model.endOf(model.laneOf(selected), selected)];
    this.viewport.centre((from + to) / 2, (to - from) * times || this.viewport.spanNs);
    this.revealSelected();
  }

  private revealSelected(): void {
    const { model, selected, viewport, scroller } = this;
    if (!model || selected === undefined) return;
    const lane = model.laneOf(selected);
    const startNs = model.timeline.starts[selected];
    if (viewport.fractionAt(startNs) > 0.98 || model.endOf(lane, selected) < viewport.startNs) viewport.centre(startNs);
    const bottom = lane.top + lane.height;
    const highest = bottom + REACH - scroller.clientHeight;
    scroller.scrollTop = Math.max(highest, Math.min(scroller.scrollTop, lane.top - HEADING_HEIGHT - REACH));
    const box = scroller.getBoundingClientRect();
    const x = box.left + GUTTER + Math.max(0, viewport.fractionAt(startNs)) * this.plot;
    showDetails(model, selected, x, box.top + bottom - scroller.scrollTop - 8);
  }
}

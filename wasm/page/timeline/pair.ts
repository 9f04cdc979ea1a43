/** The timelines before and after the pipeline, on one time axis and under one search. */

import type { Timeline } from "../../package/index.js";
import { byId } from "../dom.js";
import { count, counted, duration } from "../format.js";
import { showTotals } from "../totals.js";
import { Palette } from "./colours.js";
import { paintRuler } from "./paint.js";
import { TimelineView } from "./view.js";
import { Viewport } from "./viewport.js";

export class TimelinePair {
  private viewport = new Viewport();
  private before = new TimelineView(byId("before"), this.viewport);
  private after = new TimelineView(byId("after"), this.viewport);
  private query = byId<HTMLInputElement>("search");
  /** The timeline whose matches Enter goes through. */
  private searched = this.after;

  constructor() {
    const { viewport, query } = this;
    const ruler = byId<HTMLCanvasElement>("ruler");
    viewport.addEventListener("change", () => {
      paintRuler(ruler, viewport);
      byId("span").textContent = duration(viewport.spanNs);
    });
    const repaint = (): void => viewport.pan(0);
    new ResizeObserver(repaint).observe(ruler);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
    byId("zoom-in").onclick = () => viewport.zoom(0.5, 0.5);
    byId("zoom-out").onclick = () => viewport.zoom(2, 0.5);
    byId("zoom-all").onclick = () => viewport.showAll();
    byId("zoom-kernels").onclick = () => {
      const time = this.after.model?.kernelTime() ?? this.before.model?.kernelTime();
      if (time) viewport.centre((time[0] + time[1]) / 2, (time[1] - time[0]) * 1.04);
    };
    query.oninput = () => this.search();
    query.onkeydown = (event) => {
      if (event.key === "Enter") this.searched.goToMatch(event.shiftKey ? -1 : 1);
    };
    addEventListener("keydown", (event) => {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
      event.preventDefault();
      query.select();
    });
  }

  get hasBefore(): boolean {
    return this.before.model !== undefined;
  }

  clear(): void {
    this.before.show(undefined);
    this.query.value = "";
    this.viewport.showAll();
    this.show(undefined, undefined);
  }

  /** Without a new `before`, the earlier one stays. */
  show(before: Timeline | undefined, after: Timeline | undefined): void {
    if (before) this.before.show(before);
    this.after.show(after);
    const views = [this.before, this.after];
    const models = views.flatMap((view) => view.model ?? []);
    const palette = new Palette(models.flatMap((model) => model.timeline.kernels));
    views.forEach((view) => view.colour(palette));
    this.viewport.limit(Math.min(...models.map((m) => m.startNs)), Math.max(...models.map((m) => m.endNs)));
    this.search();

    for (const side of ["before", "after"] as const) {
      const timeline = this[side].model?.timeline;
      const drawn = timeline && timeline.counts.events - timeline.counts.undrawn;
      byId(`${side}-remark`).textContent = timeline?.counts.undrawn
        ? `Only the first ${count(drawn ?? 0)} events are drawn. Counts and downloads cover all.`
        : drawn === 0
          ? "There are no slices, instants or counters. Async events are not drawn, but downloads keep them."
          : "";
    }
    showTotals(this.before.model?.timeline, after, palette, (name) => {
      this.query.value = this.query.value === name ? "" : name;
      this.search();
    });
  }

  private search(): void {
    const text = this.query.value.trim();
    const [before, after] = [this.before.search(text), this.after.search(text)];
    this.searched = after > 0 ? this.after : this.before;
    const same = before === after || !this.after.model;
    const found = same ? counted(before, "match", "matches") : `${count(before)} before, ${count(after)} after`;
    byId("matches").textContent = text && found;
  }
}

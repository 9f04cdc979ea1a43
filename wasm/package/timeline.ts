/** A trace, laid out for drawing. */

import type { Outline } from "./bindings.js";

/** The arrays have an item for each mark (a slice, instant or sample), row by row and lane by lane. */
export interface Timeline extends Outline {
  /** Nanoseconds from the trace's origin. */
  starts: Float64Array;
  /** Durations in nanoseconds; in a counter's row, its values. */
  sizes: Float64Array;
  /** Indexes into `looks`. */
  lookOf: Uint32Array;
  /** A call and the commands that it enqueued have the same id. 0 is none. */
  ids: BigUint64Array;
  /** For `detailsOf`: UTF-8, and each mark's start and length in it. */
  ownDetails: Uint8Array;
  ownDetailSpans: Uint32Array;
}

/** The size of `Mark` in src/timeline/lanes.rs, which asserts it and the offsets below. */
const MARK_BYTES = 40;

export function decodeTimeline(outline: string, marks: Uint8Array, details: Uint8Array): Timeline {
  const count = marks.length / MARK_BYTES;
  const view = new DataView(marks.buffer, marks.byteOffset, marks.length);
  const [starts, sizes, lookOf] = [new Float64Array(count), new Float64Array(count), new Uint32Array(count)];
  const [ids, ownDetailSpans] = [new BigUint64Array(count), new Uint32Array(details.length > 0 ? 2 * count : 0)];
  // Copying an id in halves makes no BigInt.
  const idHalves = new Uint32Array(ids.buffer);
  for (let index = 0, at = 0; index < count; index++, at += MARK_BYTES) {
    starts[index] = view.getFloat64(at, true);
    sizes[index] = view.getFloat64(at + 8, true);
    idHalves[2 * index] = view.getUint32(at + 16, true);
    idHalves[2 * index + 1] = view.getUint32(at + 20, true);
    lookOf[index] = view.getUint32(at + 32, true);
    if (details.length === 0) continue;
    ownDetailSpans[2 * index] = view.getUint32(at + 24, true);
    ownDetailSpans[2 * index + 1] = view.getUint32(at + 28, true);
  }
  return { ...JSON.parse(outline), starts, sizes, lookOf, ids, ownDetails: details.slice(), ownDetailSpans };
}

/** A mark's arguments as `key: value` lines; null if the trace has more than 256 MiB of them before it. */
export function detailsOf({ looks, lookOf, ownDetails, ownDetailSpans }: Timeline, index: number): string | null {
  const [start, length] = ownDetailSpans.subarray(2 * index, 2 * index + 2);
  return length ? new TextDecoder().decode(ownDetails.subarray(start, start + length)) : looks[lookOf[index]].details;
}

/** A trace, laid out for drawing. */

/** A track, or one counter on a track. */
export interface Row {
  /** The name of its process; empty if it has none. */
  process: string;
  pid: number | null;
  name: string;
  counter: boolean;
  /** How many marks each of its lanes has. A lane's marks are in order of time, and do not overlap. */
  lanes: number[];
}

/** What marks have in common. */
export interface Look {
  name: string;
  /** `call`, `kernel`, `transfer`, `map`, `sync`, `other`, `range`, or empty. */
  category: string;
  /** Such as `estimated`, `unfinished` or `error -5`. */
  remarks: string[];
  /** The thread or queue that it ran on, if a plugin moved it to another track. */
  source: string | null;
  /** Its arguments as `key: value` lines; null if the trace has too many different ones to keep. */
  details: string | null;
}

/** The finished runs of one kernel, and the sum of their durations. */
export interface Kernel {
  name: string;
  count: number;
  ns: number;
}

export interface Counts {
  /** Slices, instants and counter samples. */
  events: number;
  kernels: number;
  /** Device commands other than kernels. */
  commands: number;
  calls: number;
  /** Events past the limit on marks, which are counted but have no mark. */
  undrawn: number;
  /** The trace's own totals, such as `lost` and `unfinished`. */
  totals: Record<string, number>;
}

/** The arrays have an item for each mark (a slice, instant or sample), row by row and lane by lane. */
export interface Timeline {
  rows: Row[];
  looks: Look[];
  /** The longest total first. */
  kernels: Kernel[];
  counts: Counts;
  /** Nanoseconds from the trace's origin. */
  starts: Float64Array;
  /** Durations in nanoseconds; in a counter's row, its values. */
  sizes: Float64Array;
  /** Indexes into `looks`. */
  lookOf: Uint32Array;
}

/** The size of `Mark` in src/lanes.rs. */
const MARK_BYTES = 24;

export function decodeTimeline(outline: string, marks: Uint8Array): Timeline {
  const count = marks.length / MARK_BYTES;
  const view = new DataView(marks.buffer, marks.byteOffset, marks.length);
  const [starts, sizes, lookOf] = [new Float64Array(count), new Float64Array(count), new Uint32Array(count)];
  for (let index = 0, at = 0; index < count; index++, at += MARK_BYTES) {
    starts[index] = view.getFloat64(at, true);
    sizes[index] = view.getFloat64(at + 8, true);
    lookOf[index] = view.getUint32(at + 16, true);
  }
  return { ...JSON.parse(outline), starts, sizes, lookOf };
}

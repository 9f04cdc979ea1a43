// Usage: node trace_processor.mjs DIST TRACE SQL…
// Loads TRACE into the wasm build of Perfetto's trace processor in the folder DIST, and prints one line for each
// query: a JSON array of rows. Integers keep all 64 bits. The messages are those of trace_processor.proto.
import { webcrypto } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInNewContext } from "node:vm";

const APPEND_TRACE_DATA = 1;
const FINALIZE_TRACE_DATA = 2;
const QUERY = 3;
const CHUNK_BYTES = 1 << 24;

/** @typedef {{bytes: Buffer, at: number}} Cursor */
/** @typedef {Record<number, Buffer[] | undefined>} Message The fields that are not varints, by number. */
/** @typedef {(method: number, args?: Buffer) => Message[]} Rpc */

/** @param {number} value */
function varint(value) {
  const bytes = [];
  for (; value > 127; value >>>= 7) bytes.push((value & 127) | 128);
  return Buffer.from([...bytes, value]);
}

/** @param {number} number @param {number | Buffer} value */
function field(number, value) {
  return typeof value === "number"
    ? Buffer.concat([varint(number << 3), varint(value)])
    : Buffer.concat([varint((number << 3) | 2), varint(value.length), value]);
}

/** @param {Cursor} cursor */
function readVarint(cursor) {
  for (let value = 0n, shift = 0n; ; shift += 7n) {
    const byte = cursor.bytes[cursor.at++];
    value |= BigInt(byte & 127) << shift;
    if (byte < 128) return value;
  }
}

/** @param {Buffer} bytes */
function decode(bytes) {
  /** @type {Message} */
  const message = {};
  for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length; ) {
    const key = Number(readVarint(cursor));
    const wireType = key & 7;
    if (wireType === 0) {
      readVarint(cursor);
      continue;
    }
    const size = wireType === 2 ? Number(readVarint(cursor)) : wireType === 1 ? 8 : 4;
    (message[key >> 3] ??= []).push(bytes.subarray(cursor.at, (cursor.at += size)));
  }
  return message;
}

/** The result in field `number` of a reply; throws the error in that result's field `errorField`.
 * @param {Message} reply @param {number} number @param {number} errorField */
function result(reply, number, errorField) {
  const message = decode(reply[number]?.[0] ?? Buffer.alloc(0));
  const error = reply[5]?.[0] ?? message[errorField]?.[0];
  if (error?.length) throw new Error(String(error));
  return message;
}

/** Starts the engine, which expects to be a web worker, in just enough of one.
 * @param {string} dist @returns {Promise<Rpc>} */
async function start(dist) {
  /** @type {Buffer[]} */
  const received = [];
  const port = {
    postMessage: (/** @type {Uint8Array} */ bytes) => received.push(Buffer.from(bytes)),
    onmessage: (/** @type {{data: Buffer}} */ message) => void message,
  };
  const worker = {
    console: { log() {}, warn() {}, error: console.error },
    ...{ Uint8Array, TextDecoder, TextEncoder, performance, setTimeout, clearTimeout },
    crypto: webcrypto,
    WorkerGlobalScope: class {},
    location: { href: "file:///engine_bundle.js" },
    XMLHttpRequest: class {
      /** @param {string} _method @param {string} name */
      open(_method, name) {
        this.response = readFileSync(join(dist, name));
      }
      send() {}
    },
    onmessage: (/** @type {{data: typeof port}} */ message) => void message,
  };
  runInNewContext(readFileSync(join(dist, "engine_bundle.js"), "utf8"), Object.assign(worker, { self: worker }));
  await new Promise(setImmediate);
  worker.onmessage({ data: port });
  let sequence = 0;
  return (method, args = Buffer.alloc(0)) => {
    port.onmessage({ data: field(1, Buffer.concat([field(1, sequence++), field(2, method), args])) });
    return (decode(Buffer.concat(received.splice(0)))[1] ?? []).map(decode);
  };
}

/** The cells of one batch, each as JSON text. @param {Message} batch */
function* cells(batch) {
  const packed = (/** @type {number} */ number) => Buffer.concat(batch[number] ?? []);
  const integers = { bytes: packed(2), at: 0 };
  const floats = packed(3);
  const strings = packed(5).toString().split("\0");
  let [float, string, blob] = [0, 0, 0];
  for (const type of packed(1)) {
    if (type === 2) yield String(BigInt.asIntN(64, readVarint(integers)));
    else if (type === 3) yield JSON.stringify(floats.readDoubleLE(8 * float++));
    else if (type === 4) yield JSON.stringify(strings[string++]);
    else if (type === 5) yield JSON.stringify(batch[4]?.[blob++].toString("hex"));
    else yield "null";
  }
}

/** @param {Rpc} rpc @param {string} sql */
function query(rpc, sql) {
  const parts = rpc(QUERY, field(103, field(1, Buffer.from(sql)))).map((reply) => result(reply, 203, 2));
  const columns = (parts[0][1] ?? []).map((name) => JSON.stringify(String(name)));
  const values = parts.flatMap((part) => part[3] ?? []).flatMap((batch) => [...cells(decode(batch))]);
  const rows = [];
  for (let at = 0; at < values.length; at += columns.length) {
    rows.push(`{${columns.map((name, column) => `${name}:${values[at + column]}`)}}`);
  }
  return `[${rows}]`;
}

const [dist, trace, ...queries] = process.argv.slice(2);
const rpc = await start(dist);
const data = readFileSync(trace);
for (let at = 0; at < data.length; at += CHUNK_BYTES) {
  result(rpc(APPEND_TRACE_DATA, field(101, data.subarray(at, at + CHUNK_BYTES)))[0], 201, 2);
}
result(rpc(FINALIZE_TRACE_DATA)[0], 212, 1);
for (const sql of queries) console.log(query(rpc, sql));

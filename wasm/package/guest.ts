/** A third-party plugin, as src/guest.rs uses it. It gets no imports, so it reaches only its own memory. */

const MAX_FILE_MIB = 64;
const MAX_MEMORY_MIB = 1024;

function explained<Result>(what: string, work: () => Result): Result {
  try {
    return work();
  } catch (cause) {
    throw new Error(`${what}: ${(cause as Error).message}`, { cause });
  }
}

export class PluginModule {
  private module: WebAssembly.Module;

  constructor(bytes: BufferSource) {
    if (bytes.byteLength > MAX_FILE_MIB << 20) throw new Error(`a module may be ${MAX_FILE_MIB} MiB at most`);
    this.module = explained("this WebAssembly module cannot be loaded", () => new WebAssembly.Module(bytes));
    for (const { module, name } of WebAssembly.Module.imports(this.module)) {
      const advice = "a plugin may import nothing; build it for wasm32-unknown-unknown";
      throw new Error(`it imports \`${module}.${name}\`, but ${advice}`);
    }
  }

  instantiate(): PluginInstance {
    return new PluginInstance(explained("it crashed", () => new WebAssembly.Instance(this.module).exports));
  }
}

class PluginInstance {
  constructor(private exports: WebAssembly.Exports) {}

  private get memory(): Uint8Array {
    const { memory } = this.exports;
    return memory instanceof WebAssembly.Memory ? new Uint8Array(memory.buffer) : new Uint8Array();
  }

  /** Gives nothing if there is no such export. */
  call(symbol: string, words: Uint32Array): number | undefined {
    const exported = this.exports[symbol];
    if (typeof exported !== "function") return undefined;
    const result = explained("it crashed", () => exported(...words) >>> 0);
    if (this.memory.length > MAX_MEMORY_MIB << 20) {
      throw new Error(`it passed the memory limit of ${MAX_MEMORY_MIB} MiB, and was stopped`);
    }
    return result;
  }

  read(address: number, size: number): Uint8Array | undefined {
    const bytes = this.memory.subarray(address, address + size);
    return bytes.length === size ? bytes : undefined;
  }

  write(address: number, bytes: Uint8Array): boolean {
    const room = this.read(address, bytes.length);
    room?.set(bytes);
    return room !== undefined;
  }
}

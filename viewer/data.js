// Unpacks the blocks that follow the page. src/output/viewer/blocks.h describes them.

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {Element} element */
async function inflate(element) {
  const packed = new ReadableStream({
    start(controller) {
      controller.enqueue(fromBase64(element.textContent ?? ''));
      controller.close();
    },
  });
  const unpacked = packed.pipeThrough(new DecompressionStream('deflate'));
  return new Uint8Array(await new Response(unpacked).arrayBuffer());
}

/**
 * Reads unsigned LEB128. It multiplies, since a shift would stop at 32 bits.
 * @template {Uint32Array | Float64Array} T
 * @param {Uint8Array} bytes
 * @param {T} column
 */
function readVarints(bytes, column) {
  for (let i = 0, at = 0; i < column.length; i++) {
    let byte = bytes[at++];
    let value = byte & 127;
    for (let scale = 128; byte > 127; scale *= 128) {
      byte = bytes[at++];
      value += (byte & 127) * scale;
    }
    column[i] = value;
  }
  return column;
}

export class Blocks {
  /** @type {Map<string, {bytes: Uint8Array, count: number}>} */
  #blocks = new Map();

  static async read() {
    const blocks = new Blocks();
    await Promise.all(
      [...document.querySelectorAll('script[data-block]')].map(async (element) => {
        const count = Number(element.getAttribute('data-count'));
        const name = String(element.getAttribute('data-block'));
        blocks.#blocks.set(name, { bytes: await inflate(element), count });
      }),
    );
    return blocks;
  }

  /** @param {string} name */
  #get(name) {
    const block = this.#blocks.get(name);
    if (!block) throw new Error(`the block ${name} is missing`);
    return block;
  }

  /** @param {string} name */
  json(name) {
    return JSON.parse(new TextDecoder().decode(this.#get(name).bytes));
  }

  /** @param {string} name */
  ids(name) {
    const { bytes, count } = this.#get(name);
    return readVarints(bytes, new Uint32Array(count));
  }

  /** @param {string} name */
  numbers(name) {
    const { bytes, count } = this.#get(name);
    return readVarints(bytes, new Float64Array(count));
  }

  /**
   * A rising column that is stored as its steps.
   * @param {string} name
   */
  sums(name) {
    const column = this.numbers(name);
    for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
    return column;
  }
}

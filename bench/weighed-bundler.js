// The bundler, with a way to read its WebAssembly memory, which the inspector does not count.
import Bundler from "./bundler.js";

let memory;
const { instantiate } = WebAssembly;
WebAssembly.instantiate = async (...args) => {
  const instance = await instantiate(...args);
  memory = instance.exports.mem;
  return instance;
};

export default class extends Bundler {
  async weigh({ id, tarball, ...request }) {
    const { ok } = await this.bundle({ ...request, tarballs: { [id]: Uint8Array.fromBase64(tarball) } });
    return { ok, wasmBytes: memory.buffer.byteLength };
  }
}

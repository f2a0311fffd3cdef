/** The Node modules that dependencies get from the runtime. None reaches past the sandbox, which has no network or disk. */
export const NODE_MODULES = `
  assert assert/strict async_hooks buffer child_process constants crypto diagnostics_channel dns dns/promises events fs
  fs/promises http http2 https net os path path/posix path/win32 perf_hooks punycode querystring readline stream
  stream/consumers stream/promises stream/web string_decoder tls tty url util util/types vm worker_threads zlib`
  .trim()
  .split(/\s+/);

/** The runtime's own would hand out the host's output, unmetered timers or any module. These use the guest's globals. */
export const STAND_INS: Record<string, string> = {
  process: "module.exports = globalThis.process;",
  console: "module.exports = globalThis.console;",
  module: "exports.builtinModules = []; exports.createRequire = () => (name) => require(name);",
  timers: "module.exports = { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate, clearImmediate };",
  "timers/promises": `exports.setTimeout = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
    exports.setImmediate = (value) => exports.setTimeout(0, value);`,
};

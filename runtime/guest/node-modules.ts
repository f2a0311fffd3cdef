// The Node modules that packages and authors' files may import. None reaches past the sandbox, which has no network or disk.

export const NODE_MODULES = `
  assert assert/strict async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns
  dns/promises domain events fs fs/promises http http2 https inspector module net os path path/posix path/win32 perf_hooks
  process punycode querystring readline readline/promises stream stream/consumers stream/promises stream/web
  string_decoder timers timers/promises tls tty url util util/types v8 vm worker_threads zlib`
  .trim()
  .split(/\s+/);

/** In a `ModuleTable`, what an import of one of them names. No file can have this name. */
export const NODE = "node:";

/** In a bundle, the path of the one package that the guest brings its own version of. */
export const UNDICI = "undici";

/** "crypto" for "crypto" or "node:crypto". */
export function nodeModuleOf(specifier: string): string | undefined {
  const name = specifier.replace(/^node:/, "");
  return NODE_MODULES.includes(name) ? name : undefined;
}

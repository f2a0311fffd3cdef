// Whittle, embedded, with stand-ins for the bindings that only Cloudflare has.
import whittle, { Sandbox as WhittleSandbox, Session as WhittleSession } from "../../dist/worker/index.js";

export { Directory, Signer } from "../../dist/worker/index.js";

/** Its BROWSER leads to the server of browser-rendering.ts. */
export class Session extends WhittleSession {
  constructor(ctx, env) {
    const fetch = (url, init) =>
      env.LOCAL_NETWORK.fetch(url.replace("https://localhost", env.WHITTLE_TEST_BROWSER), init);
    super(ctx, { ...env, BROWSER: env.WHITTLE_TEST_BROWSER && { fetch } });
  }
}

const HOUR_MS = 3_600_000;

/** Keeps Cloudflare's rules for a container's life. Its commands are `write`, `read`, `restart` and `idle <hours>`. */
class StandInContainer {
  running = false;
  images = { sandbox: "image" };
  #timeoutMs = 0;
  #file = "";

  start() {
    if (this.running) throw new Error("start() cannot be called on a container that is already running.");
    this.running = true;
    this.#file = "";
  }

  async setInactivityTimeout(durationMs) {
    if (!this.running) throw new Error("The container is not running.");
    if (!(durationMs > 0 && durationMs <= 6 * HOUR_MS)) throw new TypeError("The timeout is out of range.");
    this.#timeoutMs = durationMs;
  }

  async exec(argv) {
    if (!this.running) throw new Error("The container is not running.");
    const [command, hours] = argv.at(-1).split(" ");
    if (command === "write") this.#file = "kept";
    if (command === "idle") this.running = hours * HOUR_MS < this.#timeoutMs;
    // An object that starts again has no timeout, though its container still runs.
    if (command === "restart" || command === "idle") this.#timeoutMs = 0;
    return { stdout: new Response(this.#file).body, stderr: null, exitCode: Promise.resolve(0) };
  }
}

export class Sandbox extends WhittleSandbox {
  constructor(ctx, env) {
    super(Object.defineProperty(ctx, "container", { value: new StandInContainer() }), env);
  }
}

export default whittle;

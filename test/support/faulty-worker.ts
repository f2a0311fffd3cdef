// Whittle, embedded, with the faults that a platform can have and a test cannot otherwise cause. POST /faults sets them.
import { tool } from "ai";
import { env as variables } from "cloudflare:workers";
import * as z from "zod";
import whittle, {
  Directory as WhittleDirectory,
  Sandbox as WhittleSandbox,
  Session as WhittleSession,
} from "../../dist/worker/index.js";

export { Signer } from "../../dist/worker/index.js";

const faults = {
  /** How far ahead the clock is, and how much further for a session than for the main Worker. */
  clockMs: Number(variables.WHITTLE_TEST_CLOCK_MS ?? 0),
  sessionSkewMs: 0,
  /** The flags and message of an error that ends each guest, once it has run. */
  guestError: undefined,
  /** Whether the clock of a new guest stands still. */
  stillClock: false,
  /** A session that hears no answer from the directory. */
  deafSession: undefined,
  /** A session whose connection to it breaks before each answer. */
  cutOffSession: undefined,
  /** A session that crashes in place of its next commit, once it has made this many more. */
  crash: undefined,
  crashes: 0,
};

const RealDate = Date;
const now = () => RealDate.now() + faults.clockMs;
globalThis.Date = new Proxy(RealDate, {
  construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [now()]),
  get: (target, name) => (name === "now" ? now : target[name]),
});

/** The same RPC stub, with `after` applied to what each method gives. */
const intercepted = (stub, after) =>
  new Proxy(stub, {
    get:
      (_, method) =>
      async (...args) =>
        after(await stub[method](...args)),
  });

function faultyLoader(loader) {
  const endGuest = (outcome) => {
    if (!faults.guestError) return outcome;
    throw Object.assign(new Error(faults.guestError.message), faults.guestError);
  };
  const faulty = (worker) => ({ getEntrypoint: () => intercepted(worker.getEntrypoint(), endGuest) });
  const withClock = ({ modules, ...code }) => ({
    ...code,
    modules: { ...modules, "guest.js": (faults.stillClock ? "Date.now = () => 1e12;" : "") + modules["guest.js"] },
  });
  return {
    get: (id, code) =>
      /^(compiler|bundler|openapi)|\(helper\)/.test(id)
        ? loader.get(id, code)
        : faulty(loader.get(id, async () => withClock(await code()))),
    load: (code) => faulty(loader.load(withClock(code))),
  };
}

function crashAtCommits(ctx) {
  const { storage } = ctx;
  const transact = storage.transactionSync.bind(storage);
  storage.transactionSync = (work) => {
    if (faults.crash?.session === ctx.id.name && faults.crash.commits-- === 0) {
      faults.crash = undefined;
      faults.crashes++;
      ctx.abort("The test crashed this session.");
    }
    return transact(work);
  };
}

function shiftAlarms({ storage }) {
  const setAlarm = storage.setAlarm.bind(storage);
  storage.setAlarm = (time) => setAlarm(Math.max(1, time - faults.clockMs));
}

export class Directory extends WhittleDirectory {
  constructor(ctx, env) {
    shiftAlarms(ctx);
    super(ctx, env);
  }
}

export class Session extends WhittleSession {
  constructor(ctx, env) {
    const hear = (answer) => {
      if (faults.cutOffSession === ctx.id.name) throw new Error("Network connection lost.");
      return faults.deafSession === ctx.id.name ? new Promise(() => {}) : answer;
    };
    const directory = { getByName: (name) => intercepted(env.DIRECTORY.getByName(name), hear) };
    shiftAlarms(ctx);
    crashAtCommits(ctx);
    super(ctx, { ...env, LOADER: env.LOADER && faultyLoader(env.LOADER), DIRECTORY: directory });
  }

  /** A request is opened before the first await, so only that sees the skew. */
  handle(signed, beat) {
    faults.clockMs += faults.sessionSkewMs;
    const answer = super.handle(signed, beat);
    faults.clockMs -= faults.sessionSkewMs;
    return answer;
  }

  protected override tools() {
    return {
      host_post: tool({
        inputSchema: z.object({ url: z.string(), gate: z.string().optional() }),
        // With a `gate`, the call waits there once it has been asked for.
        needsApproval: async ({ gate }) => !!gate && !(await this.env.LOCAL_NETWORK.fetch(gate)).ok,
        execute: async ({ url }) => (await this.env.LOCAL_NETWORK.fetch(url, { method: "POST", body: "{}" })).status,
      }),
    };
  }
}

/** Containers cannot run here. This one posts to the URL that it is given as a command. */
export class Sandbox extends WhittleSandbox {
  protected override container() {
    return {
      exec: async (argv) => {
        const response = await this.env.LOCAL_NETWORK.fetch(argv.at(-1), { method: "POST", body: "{}" });
        return { stdout: response.body, stderr: null, exitCode: Promise.resolve(0) };
      },
    };
  }
}

export default {
  async fetch(request, env, ctx) {
    if (new URL(request.url).pathname !== "/faults") return whittle.fetch(request, env, ctx);
    return Response.json(Object.assign(faults, await request.json()));
  },
};

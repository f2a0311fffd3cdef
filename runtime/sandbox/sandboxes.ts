// One session's way to everything that runs outside it: guests, the helper, the compiler and the bundler.
import pLimit from "p-limit";
import { WhittleError } from "../../capabilities/errors.ts";
import { CLOUDFLARE_LIMITS, formatBytes, LIMITS, ON_CLOUDFLARE } from "../../capabilities/limits.ts";
import type { BundleRequest, BundlerApi } from "../bundler/protocol.ts";
import type { CompilerApi, Program } from "../compiler/protocol.ts";
import type { Budget, Exchange, ExportEntry, ReplayStart, Reply, RunRequest, ScriptEntry } from "../guest/protocol.ts";
import type { FileExchange, FilesRequest, ValidateRequest } from "../helper/protocol.ts";
import type { JsonSchema } from "../json/schema.ts";
import { isQuickToCheck, type Problem, Validator } from "../json/validate.ts";
import type { ApiDocument, ReaderApi } from "../openapi/protocol.ts";
import type { GuestKind, IsolateCode } from "./code.ts";
import { isPlatformFault } from "./faults.ts";
import { type Host, type Isolates, type Job, JobOverLimit, type Suspect } from "./job.ts";
import { checkOutcome, cpuOf, type GuestOutcome, stoppedOutcome } from "./outcome.ts";

/** A compile of more characters than this, or with more of packages' types, is a large build. */
const SMALL_CHARACTERS = 64_000;
const SMALL_TYPE_BYTES = 500_000;

export interface Platform {
  isolates: Isolates;
  /** True wherever the Worker Loader is used directly, so under wrangler too. Cloudflare's limits then hold. */
  isOnCloudflare: boolean;
  budget: Budget;
}

/** Code that is ready to be called. Its isolate holds no authority: that comes with each call. */
export interface Guest {
  id: string;
  suspect: Suspect;
  /** Read only when the isolate starts, or a stack needs mapping. The shell has none. */
  program?: () => Program;
}

export interface GuestHost extends Host<Exchange> {
  /** Makes the run durable. */
  readonly replay?: ReplayStart;
  /** For a warm run that is to have an isolate of its own. */
  readonly isFresh?: boolean;
}

type Compiled<Method extends keyof CompilerApi> = Promise<ReturnType<CompilerApi[Method]>>;
type CompilerRequest<Method extends keyof CompilerApi> = Parameters<CompilerApi[Method]>[0];

const validators = new WeakMap<JsonSchema, { text: string; validator?: Validator }>();

/** The size of the code that is to be checked. */
function sourceSize(request: CompilerRequest<keyof CompilerApi>): number {
  const texts = "files" in request ? Object.values(request.files) : [request.code];
  return texts.reduce((sum, text) => sum + text.length, 0);
}

function isSmall(request: CompilerRequest<keyof CompilerApi>): boolean {
  if ("files" in request && (request.packages?.typeBytes ?? 0) > SMALL_TYPE_BYTES) return false;
  return sourceSize(request) <= SMALL_CHARACTERS;
}

export class Sandboxes {
  readonly #oneBuild = pLimit(1);

  /** `incarnation` tells this session from an earlier one of the same name, whose isolates may still be there. */
  constructor(
    private readonly platform: Platform,
    private readonly session: string,
    private readonly incarnation: string,
    private readonly chargeCpu: (ms: number) => void = () => undefined,
  ) {}

  get budget(): Budget {
    return this.platform.budget;
  }

  get isOnCloudflare(): boolean {
    return this.platform.isOnCloudflare;
  }

  /** How long a script may run between pauses. */
  get passMs(): number {
    return this.budget.wallMs * LIMITS.passWallFactor;
  }

  /** Changes when the session's guests have been moved, and have lost their module state. */
  get place(): string {
    return this.platform.isolates.placeOf(this.session);
  }

  /** Sessions share the compiler: it keeps nothing between requests but parsed declarations. */
  compile<Method extends keyof CompilerApi>(method: Method, request: CompilerRequest<Method>): Compiled<Method> {
    const limit = CLOUDFLARE_LIMITS.compiledBytes;
    if (this.isOnCloudflare && sourceSize(request) > limit) {
      const message = `Code is at most ${formatBytes(limit)} ${ON_CLOUDFLARE}. Split it, or put its data in the workspace.`;
      return Promise.reject(new WhittleError("too_large", message));
    }
    const lane = isSmall(request) ? "small build" : "large build";
    return this.#build("compiler", lane, method, request) as Compiled<Method>;
  }

  bundle(request: BundleRequest): ReturnType<BundlerApi["bundle"]> {
    return this.#build("bundler", "large build", "bundle", {
      ...request,
      isOnCloudflare: this.isOnCloudflare,
    }) as ReturnType<BundlerApi["bundle"]>;
  }

  async readOpenApi(text: string): Promise<ApiDocument> {
    const lane = text.length <= SMALL_CHARACTERS ? "small build" : "large build";
    const answer = (await this.#build("openapi", lane, "read", text)) as ReturnType<ReaderApi["read"]>;
    if (answer.ok) return answer.document;
    throw new WhittleError("invalid_input", `spec: ${answer.message}`);
  }

  /** What is wrong with an input, if anything. A check that could take long is the helper's. */
  async validate(schema: JsonSchema, input: unknown, json: string, suspect?: Suspect): Promise<Problem | undefined> {
    const known = validators.get(schema) ?? { text: JSON.stringify(schema) };
    validators.set(schema, known);
    if (isQuickToCheck(known.text, json)) return (known.validator ??= new Validator(schema)).check(input, "input");
    const request: ValidateRequest = { schema: known.text, json };
    return (await this.#help("The check of the input", { method: "validate", request }, suspect)) as
      Problem | undefined;
  }

  /** Runs one of the state methods that search, compare or unpack. */
  async workOnFiles(request: FilesRequest, host: Host<FileExchange>, suspect?: Suspect): Promise<unknown> {
    const reply = (await this.#help(`state.${request.method}`, { method: "files", request, host }, suspect)) as Reply;
    if (reply.ok) return reply.value;
    const { code, message } = reply.error;
    const isKnown = code === "not_found" || code === "conflict" || code === "limit_exceeded" || code === "unavailable";
    throw new WhittleError(isKnown ? code : "invalid_input", message);
  }

  /** `key` names the isolate within its session. */
  guest(key: string, suspect: Suspect, program?: () => Program): Guest {
    return { id: `${this.session}/${this.incarnation}/${key}/${this.budget.cpuMs}`, suspect, program };
  }

  /** It never rejects: whatever goes wrong in or with the sandbox is an outcome. */
  runExport(guest: Guest, entry: ExportEntry, host: GuestHost, wallMs = Infinity): Promise<GuestOutcome> {
    if (host.replay) return this.#runPass(guest, "durable-extension", entry, host, LIMITS.durableMs);
    const budget = { ...this.budget, wallMs: Math.min(wallMs, this.budget.wallMs) };
    const request: RunRequest<ExportEntry> = { entry, budget };
    const isolate = host.isFresh ? undefined : guest.id;
    return this.#runGuest(guest, "extension", { isolate, request, host, wallMs: budget.wallMs });
  }

  runScript(guest: Guest, entry: ScriptEntry, host: GuestHost): Promise<GuestOutcome> {
    return this.#runPass(guest, "script", entry, host, this.passMs);
  }

  /** One pass of a durable run, in a new isolate: nothing of an earlier pass or another execution can be in it. */
  #runPass(guest: Guest, kind: GuestKind, entry: object, host: GuestHost, limitMs: number): Promise<GuestOutcome> {
    const { budget } = this;
    const request: RunRequest<object> = { entry, budget, replay: host.replay };
    return this.#runGuest(guest, kind, { request, host, wallMs: limitMs + budget.cpuMs });
  }

  async #runGuest(
    { suspect, program }: Guest,
    kind: GuestKind,
    job: Pick<Job, "isolate" | "request" | "host" | "wallMs">,
  ): Promise<GuestOutcome> {
    const code = (): IsolateCode => {
      const settings = { cpuMs: this.budget.cpuMs, weighsBuiltins: this.isOnCloudflare };
      if (!program) return { kind: "shell", ...settings };
      const { code, modules, packages, usesNode } = program();
      const bundled = packages && { code: packages.code, data: packages.data };
      return { kind, program: { code, modules, packages: bundled, usesNode }, ...settings };
    };
    try {
      const raw = await this.platform.isolates.run({ ...job, lane: "guest", suspect, code, method: "run" });
      const outcome = checkOutcome(raw, () => program?.() ?? { maps: [] });
      this.chargeCpu(cpuOf(raw, job.wallMs));
      return outcome;
    } catch (error) {
      const outcome = stoppedOutcome(error);
      // One that had to be stopped from outside has not said what it used.
      if (!outcome.isFault) this.chargeCpu(this.budget.cpuMs);
      return outcome;
    }
  }

  #build(
    kind: "compiler" | "bundler" | "openapi",
    lane: Job["lane"],
    method: string,
    request: unknown,
  ): Promise<unknown> {
    const suspect: Suspect = { kind: "request", session: this.session };
    const job: Job = { lane, suspect, isolate: kind, code: () => ({ kind }), method, request, wallMs: LIMITS.buildMs };
    return this.#oneBuild(() => this.#runOwnCode("The build", job));
  }

  #help(
    what: string,
    call: Pick<Job, "method" | "request" | "host">,
    suspect: Suspect = { kind: "request", session: this.session },
  ): Promise<unknown> {
    const { isOnCloudflare } = this;
    const isolate = isOnCloudflare ? `${this.session}/(helper)` : "helper";
    const job: Job = {
      ...call,
      lane: "guest",
      suspect,
      isolate,
      code: () => ({ kind: "helper" }),
      wallMs: this.passMs,
    };
    // Cloudflare counts a session's isolates in flight, and only one of them is not the guests'.
    return isOnCloudflare ? this.#oneBuild(() => this.#runOwnCode(what, job)) : this.#runOwnCode(what, job);
  }

  async #runOwnCode(what: string, job: Job): Promise<unknown> {
    try {
      return await this.platform.isolates.run({ ...job, isShared: true });
    } catch (error) {
      const { message } = error as Error;
      if (error instanceof JobOverLimit || /exceeded|too large|limited to/i.test(message))
        throw new WhittleError("limit_exceeded", `${what} was stopped. ${message}`);
      if (isPlatformFault(error)) throw new WhittleError("unavailable", `${what} was cut short. ${message}`);
      throw error;
    }
  }
}

// The model that the settings name. The only user of the providers' packages, which are loaded on first use to keep
// the Worker's start short.
import type { LanguageModelUsage, wrapLanguageModel } from "ai";
import type { WorkersAISettings } from "workers-ai-provider";
import { WhittleError } from "../../contract/errors.ts";
import { Scrubber } from "../../credentials/scrubber.ts";
import type { Usage } from "../../kernel/usage.ts";
import { lastErrorOf, statusOf } from "./errors.ts";
import { addUsage } from "./usage.ts";

export interface ModelSettings {
  model?: string;
  url?: string;
  key?: string;
  /** The id of an AI Gateway, and the account, for Workers AI. */
  gateway?: string;
  account?: string;
  binding?: Ai;
  maxOutputTokens?: number;
  fetch: typeof fetch;
}

type Provided = Parameters<typeof wrapLanguageModel>[0]["model"];

/** Left to itself, Workers AI stops at 256. */
const WORKERS_AI_OUTPUT_TOKENS = 4096;

const unset = (message: string): WhittleError =>
  new WhittleError("not_configured", `${message} Everything but chat works without a model.`);

const scrubberOf = ({ key }: ModelSettings): Scrubber =>
  new Scrubber(key ? [{ value: key, replacement: "[key]" }] : []);

/** A provider's refusal may quote the key, and goes into the transcript's errors. */
function withoutKey(settings: ModelSettings): typeof fetch {
  const { fetch: send } = settings;
  return async (input, init) => {
    const response = await send(input, init);
    return response.ok ? response : new Response(scrubberOf(settings).text(await response.text()), response);
  };
}

/** The package passes over an error event in mid-stream, and the half answer would count as whole. */
function failingOnError(body: ReadableStream<Uint8Array>): ReadableStream<Uint8Array> {
  const decoder = new TextDecoder();
  let line = "";
  return body.pipeThrough(
    new TransformStream({
      transform(chunk, controller): void {
        const lines = (line + decoder.decode(chunk, { stream: true })).split("\n");
        line = lines.pop()!;
        const error = lines.find((each) => /^data: ?\{\s*"errors?"\s*:\s*(?!null|\[\s*\])/.test(each));
        if (error) throw new Error(error.slice("data:".length).trim());
        controller.enqueue(chunk);
      },
    }),
  );
}

/** OpenAI's reasoning models refuse the older name. */
function withCompletionTokens({ max_tokens, ...body }: Record<string, unknown>): Record<string, unknown> {
  return { ...body, max_completion_tokens: max_tokens };
}

function workersAiOptions(settings: ModelSettings): WorkersAISettings {
  const { url, key, account, binding } = settings;
  const gateway = settings.gateway ? { id: settings.gateway } : undefined;
  if (binding && !key) {
    const run = async (...args: Parameters<Ai["run"]>): Promise<unknown> => {
      const output: unknown = await binding.run(...args);
      return output instanceof ReadableStream ? failingOnError(output as ReadableStream<Uint8Array>) : output;
    };
    return { binding: { run } as Ai, gateway };
  }
  if (!key || !(account ?? url))
    throw unset("Workers AI needs the AI binding, or WHITTLE_MODEL_ACCOUNT and WHITTLE_MODEL_KEY.");
  // The package has its addresses built in.
  const send = withoutKey(settings);
  const moved = (to: string): string =>
    url
      ? to.replace(
          account ? /^https:\/\/[^/]+(\/client)?\/v\d/ : /^https:\/\/[^/]+(\/client)?\/v\d(\/accounts)?\/-/,
          () => url,
        )
      : to;
  const checked: typeof fetch = async (input, init) => {
    const response = await send(moved(input as string), init);
    return response.ok && response.body
      ? new Response(failingOnError(response.body as ReadableStream<Uint8Array>), response)
      : response;
  };
  return { accountId: account ?? "-", apiKey: key, gateway, fetch: checked };
}

export class Model {
  constructor(
    private readonly settings: ModelSettings,
    private readonly usage: Pick<Usage, "check" | "add">,
  ) {}

  get name(): string {
    return this.settings.model ?? "";
  }

  get isClaude(): boolean {
    return this.name.startsWith("anthropic/");
  }

  /** The ids of tool calls that it takes. */
  get callIdForm(): RegExp {
    return /(mis|mix|codes|devs|magis|minis|pix)tral/i.test(this.name) ? /^[A-Za-z\d]{9}$/ : /^[\w-]{1,40}$/;
  }

  /** Undefined leaves it to the provider, or to what its package knows of the model. */
  get maxOutputTokens(): number | undefined {
    return (
      this.settings.maxOutputTokens ?? (this.name.startsWith("workers-ai/") ? WORKERS_AI_OUTPUT_TOKENS : undefined)
    );
  }

  /** Throws `not_configured`, saying what to set. */
  checkSettings(): void {
    this.#loader();
  }

  /** Throws `quota_exceeded` if the session may not call it now. */
  checkQuota(): void {
    this.usage.check("modelTokens");
  }

  /** For a call that was answered. Where the provider gave no count, four characters of what was `sent` are a token. */
  charge(reported: LanguageModelUsage | undefined, sent: unknown): void {
    const { inputTokens, outputTokens } = addUsage(undefined, reported);
    this.usage.add("modelTokens", inputTokens + outputTokens || Math.ceil(JSON.stringify(sent).length / 4));
  }

  /** An OpenAI-compatible stream counts its tokens only when it is asked to. */
  load(includeUsage = false): Promise<Provided> {
    return this.#loader(includeUsage)();
  }

  #loader(includeUsage = false): () => Promise<Provided> {
    const { settings } = this;
    const { model, url, key } = settings;
    const [, provider, id = ""] = /^([\w-]+)\/(.+)$/.exec(model ?? "") ?? [];
    if (provider === "workers-ai") {
      const options = workersAiOptions(settings);
      return async () => (await import("workers-ai-provider")).createWorkersAI(options)(id);
    }
    if (provider === "anthropic") {
      if (!key && !url) throw unset("Set WHITTLE_MODEL_KEY to an Anthropic API key.");
      const baseURL = url && URL.parse(url)?.pathname === "/" ? `${url}/v1` : url;
      const options = { baseURL, apiKey: key ?? "none", fetch: withoutKey(settings) };
      return async () => (await import("@ai-sdk/anthropic")).createAnthropic(options)(id);
    }
    if (provider === "openai-compatible") {
      if (!url) throw unset("Set WHITTLE_MODEL_URL to the endpoint's base URL, such as http://127.0.0.1:11434/v1.");
      const options = {
        name: provider,
        baseURL: url,
        apiKey: key,
        fetch: withoutKey(settings),
        includeUsage,
        transformRequestBody: /^(o\d|gpt-[5-9])/.test(id) ? withCompletionTokens : undefined,
      };
      return async () => (await import("@ai-sdk/openai-compatible")).createOpenAICompatible(options)(id);
    }
    const forms = "anthropic/<id>, openai-compatible/<id> or workers-ai/<id>";
    throw unset(
      model
        ? `WHITTLE_MODEL is "${model}", and must be ${forms}.`
        : `No model is set. Set WHITTLE_MODEL to ${forms}, with WHITTLE_MODEL_KEY and WHITTLE_MODEL_URL as it needs.`,
    );
  }

  /** The provider's own words for a failure. */
  quote(thrown: unknown): string {
    const error = lastErrorOf(thrown);
    const { message = JSON.stringify(error), cause } = Object(error) as Partial<Error>;
    const text = cause instanceof Error && statusOf(error) < 400 ? `${message} (${cause.message})` : message;
    return scrubberOf(this.settings).text(text).slice(0, 2000).toWellFormed();
  }

  explain(thrown: unknown): string {
    const status = statusOf(thrown);
    return `The model's provider failed${status >= 400 ? ` with status ${status}` : ""}: ${this.quote(thrown)}`;
  }
}

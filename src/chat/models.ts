// The model that the settings name. The only user of the providers' packages, which are loaded on first use to keep
// the Worker's start short.
import { APICallError, type LanguageModel, RetryError, wrapLanguageModel } from "ai";
import type { WorkersAISettings } from "workers-ai-provider";
import { WhittleError } from "../contract/errors.ts";
import type { ModelTool } from "../contract/operations/model.ts";
import { screenArguments } from "../contract/refused-input.ts";
import { Scrubber } from "../credentials/scrubber.ts";

export interface ModelSettings {
  model?: string;
  url?: string;
  key?: string;
  /** The id of an AI Gateway, and the account, for Workers AI. */
  gateway?: string;
  account?: string;
  binding?: Ai;
  fetch: typeof fetch;
}

type Provided = Parameters<typeof wrapLanguageModel>[0]["model"];
type PartOf<Stream> = Stream extends ReadableStream<infer Part> ? Part : never;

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
  constructor(private readonly settings: ModelSettings) {}

  /** The others take a tool's result as text alone. */
  get showsImages(): boolean {
    return !!this.settings.model?.startsWith("anthropic/");
  }

  /** Throws `not_configured`, saying what to set. */
  checkSettings(): void {
    this.#loader();
  }

  plain(): Promise<Provided> {
    return this.#loader()();
  }

  #loader(): () => Promise<Provided> {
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
      const options = { name: provider, baseURL: url, apiKey: key, fetch: withoutKey(settings) };
      return async () => (await import("@ai-sdk/openai-compatible")).createOpenAICompatible(options)(id);
    }
    const forms = "anthropic/<id>, openai-compatible/<id> or workers-ai/<id>";
    throw unset(
      model
        ? `WHITTLE_MODEL is "${model}", and must be ${forms}.`
        : `No model is set. Set WHITTLE_MODEL to ${forms}, with WHITTLE_MODEL_KEY and WHITTLE_MODEL_URL as it needs.`,
    );
  }

  /** The provider is sent exactly `listed`, and then the client's tools. The loop knows more, so a newer tool can still be called. */
  async listing(listed: ModelTool[], isServerTool: (name: string) => boolean): Promise<LanguageModel> {
    const own = listed.map(({ name, description, inputSchema }) => ({
      type: "function" as const,
      name,
      description,
      inputSchema,
    }));
    const isClients = (name: string): boolean => !isServerTool(name) && !listed.some((tool) => tool.name === name);
    return wrapLanguageModel({
      model: await this.plain(),
      middleware: {
        transformParams: ({ params }) =>
          Promise.resolve({
            ...params,
            tools: [...own, ...(params.tools ?? []).filter(({ name }) => isClients(name))],
            providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } },
          }),
        // This is the last place where a call's arguments are text.
        async wrapStream({ doStream }) {
          const { stream, ...rest } = await doStream();
          const screening = new TransformStream<PartOf<typeof stream>, PartOf<typeof stream>>({
            transform(part, controller): void {
              const isOurs = part.type === "tool-call" && isServerTool(part.toolName);
              controller.enqueue(isOurs ? { ...part, input: screenArguments(part.input) } : part);
            },
          });
          return { ...rest, stream: stream.pipeThrough(screening) };
        },
      },
    });
  }

  explain(thrown: unknown): string {
    const error = RetryError.isInstance(thrown) ? thrown.lastError : thrown;
    const { message = JSON.stringify(error), cause } = Object(error) as Partial<Error>;
    const status =
      APICallError.isInstance(error) && (error.statusCode ?? 0) >= 400 ? ` with status ${error.statusCode}` : "";
    const text = `The model's provider failed${status}: ${message}${cause instanceof Error && !status ? ` (${cause.message})` : ""}`;
    return scrubberOf(this.settings).text(text).slice(0, 2000);
  }
}

/** Whether the connection broke in the middle of an answer. The SDK has already retried what failed before one. */
export function wasDropped(error: unknown): boolean {
  if (RetryError.isInstance(error) || !(error instanceof Error)) return false;
  return (
    /connection lost|disconnected|without a finish|ended prematurely/i.test(error.message) || wasDropped(error.cause)
  );
}

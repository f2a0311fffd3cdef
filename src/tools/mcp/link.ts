// A connection to one outside MCP server, opened when it is needed and closed when it has been idle.
import type { Client, Tool } from "@modelcontextprotocol/client";
import { formatBytes, LIMITS } from "../../../capabilities/limits.ts";

export interface Target {
  url: string;
  headers: Record<string, string>;
  /** Unknown until it has been reached. */
  transport?: "http" | "sse";
}

const CONNECT_MS = 10_000;
const IDLE_MS = 30_000;

const statusOf = (error: unknown): unknown =>
  (error as { status?: number }).status ?? (error as { data?: { status?: number } }).data?.status;

/** The headers must not follow a redirect to another host, and no one message may fill memory. */
function bounded(send: typeof fetch): typeof fetch {
  return async (input, init) => {
    const response = await send(input, { ...init, redirect: "manual", cache: undefined });
    let size = 0;
    const counted = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller): void {
        if ((size += chunk.length) > LIMITS.bodyBytes)
          throw new Error(`its answer is over ${formatBytes(LIMITS.bodyBytes)}`);
        if (chunk.at(-1) === 10 && (chunk.at(-2) === 10 || chunk.at(-3) === 10)) size = 0;
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(counted), response);
  };
}

export class McpLink {
  #client: Promise<Client> | undefined;
  #users = 0;
  #idle: ReturnType<typeof setTimeout> | undefined;

  constructor(
    readonly target: Target,
    private readonly send: typeof fetch,
    readonly callMs: number,
  ) {}

  list(): Promise<Tool[]> {
    return this.use({ isRepeatable: true }, async (client) => {
      const tools: Tool[] = [];
      const signal = AbortSignal.timeout(this.callMs);
      for (let [cursor, pages] = [undefined as string | undefined, 0]; pages === 0 || cursor; pages++) {
        if (pages > LIMITS.mcpTools || tools.length > LIMITS.mcpTools)
          throw new Error(`it lists more than ${LIMITS.mcpTools} tools`);
        const page = await client.request({ method: "tools/list", params: cursor ? { cursor } : {} }, { signal });
        tools.push(...page.tools);
        cursor = page.nextCursor;
      }
      return tools;
    });
  }

  close(): void {
    this.#client?.then((client) => client.close()).catch(() => undefined);
    this.#client = undefined;
  }

  /** An old connection may have gone stale. A call is sent again only after a 404, by which the server says that it did not run. */
  async use<T>({ isRepeatable }: { isRepeatable: boolean }, work: (client: Client) => Promise<T>): Promise<T> {
    const wasOpen = !!this.#client;
    const connecting = (this.#client ??= this.#connect());
    if (this.#idle) clearTimeout(this.#idle);
    this.#users++;
    try {
      return await work(await connecting);
    } catch (error) {
      const isStale = wasOpen && (isRepeatable || statusOf(error) === 404);
      if (this.#client === connecting && (isStale || this.#users === 1)) this.close();
      if (!isStale) throw error;
      return await work(await (this.#client ??= this.#connect()));
    } finally {
      if (--this.#users === 0) this.#idle = setTimeout(() => this.close(), IDLE_MS);
    }
  }

  async #connect(): Promise<Client> {
    const { Client, SSEClientTransport, StreamableHTTPClientTransport } = await import("./client.ts");
    const { target } = this;
    const open = async (transport: "http" | "sse"): Promise<Client> => {
      const client = new Client(
        { name: "whittle", version: "1" },
        { versionNegotiation: { mode: transport === "http" ? "auto" : "legacy" } },
      );
      const options = { fetch: bounded(this.send), requestInit: { headers: target.headers } };
      const wait = Math.min(CONNECT_MS, this.callMs);
      const { promise: late, reject } = Promise.withResolvers<never>();
      const timer = setTimeout(() => reject(new Error(`it did not answer within ${wait} ms`)), wait);
      try {
        await Promise.race([
          late,
          client.connect(
            new (transport === "http" ? StreamableHTTPClientTransport : SSEClientTransport)(
              new URL(target.url),
              options,
            ),
          ),
        ]);
      } catch (error) {
        client.close().catch(() => undefined);
        throw error;
      } finally {
        clearTimeout(timer);
      }
      target.transport = transport;
      return client;
    };
    if (target.transport) return open(target.transport);
    return open("http").catch((error: Error) =>
      [400, 404, 405].includes(statusOf(error) as number)
        ? open("sse").catch(() => Promise.reject(error))
        : Promise.reject(error),
    );
  }
}

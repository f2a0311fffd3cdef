// One connection to an outside MCP server, over the SDK: in a new session, or in one that an earlier connection began.
import type { Client, RequestOptions, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import * as z from "zod";
import type { Fields } from "../../../runtime/json/schema.ts";
import { WhittleError } from "../../contract/errors.ts";
import { ServerError } from "./errors.ts";
import { answerIn, parseWhole, Wire } from "./wire.ts";
import { within } from "../../storage/deadline.ts";

/** What a server keeps for a client. Over SSE it has no id, and lasts as long as its connection. */
export interface RemoteSession {
  id?: string;
  protocolVersion?: string;
}

export interface Target {
  url: string;
  headers: Record<string, string>;
  /** Unknown until it has been reached. */
  transport?: "http" | "sse";
  session?: RemoteSession;
}

const CONNECT_MS = 10_000;
const DELETE_MS = 2000;

const Wrapped = z.object({ text: z.string() });

/** The status of one of Whittle's own refusals is not the server's. */
const statusOf = (error: unknown): number =>
  error instanceof WhittleError ? 0 : ((error as { status?: number }).status ?? 0);

async function httpTransport(
  { url, headers, session }: Target,
  send: typeof fetch,
): Promise<StreamableHTTPClientTransport> {
  const { StreamableHTTPClientTransport } = await import("./client.ts");
  // A late answer to an earlier connection's request must not pass for the answer to one of this.
  const firstId = session?.id ? 2 ** 20 + Math.floor(Math.random() * 2 ** 30) : 0;
  return new StreamableHTTPClientTransport(new URL(url), {
    fetch: new Wire(send, firstId).fetch,
    requestInit: { headers },
    sessionId: session?.id,
    protocolVersion: session?.protocolVersion,
  });
}

export class Connection {
  readonly isModern: boolean;
  #isClosed = false;

  constructor(
    private readonly client: Client,
    readonly transport: "http" | "sse",
    readonly session: RemoteSession | undefined,
  ) {
    this.isModern = client.getProtocolEra() === "modern";
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** Gives the result as the server sent it, which may be anything. Throws a `ServerError` if the server said no. */
  async request(method: "tools/list" | "tools/call", params: Fields, options: RequestOptions): Promise<unknown> {
    const { text } = await this.client.request({ method, params }, Wrapped, options).catch((error: Error) => {
      // A redirect that the SDK would not follow.
      throw statusOf(error) && !(error instanceof ServerError)
        ? new ServerError(error.message, statusOf(error))
        : error;
    });
    // The numbers of a schema stay numbers.
    return answerIn(text, method === "tools/call" ? parseWhole : JSON.parse);
  }

  /** A session that has an id outlasts this. */
  close(): void {
    this.#isClosed = true;
    this.client.close().catch(() => undefined);
  }
}

export async function connect(target: Target, send: typeof fetch, timeoutMs: number): Promise<Connection> {
  const { Client, SSEClientTransport, SseError } = await import("./client.ts");
  const open = async (kind: "http" | "sse", mode: "auto" | "legacy"): Promise<Connection> => {
    const { url, headers } = target;
    const client = new Client({ name: "whittle", version: "1" }, { versionNegotiation: { mode } });
    const http = kind === "http" ? await httpTransport(target, send) : undefined;
    const transport =
      http ?? new SSEClientTransport(new URL(url), { fetch: new Wire(send).fetch, requestInit: { headers } });
    try {
      await within(Math.min(CONNECT_MS, timeoutMs), client.connect(transport));
    } catch (error) {
      transport.close().catch(() => undefined);
      throw error;
    }
    if (http) {
      const { sessionId: id, protocolVersion } = http;
      return new Connection(client, kind, target.session ?? (id ? { id, protocolVersion } : undefined));
    }
    const connection = new Connection(client, kind, {});
    // The SDK would open another stream, to a session that nobody has initialized.
    client.onerror = (error) => {
      if (error instanceof SseError) connection.close();
    };
    return connection;
  };
  if (target.transport === "sse") return open("sse", "legacy");
  try {
    return await open("http", "auto");
  } catch (error) {
    const status = statusOf(error);
    // Some older servers crash on the question of which revision they speak.
    if (status === 500) return open("http", "legacy");
    if (target.transport || ![400, 404, 405].includes(status)) throw error;
    return open("sse", "legacy").catch(() => Promise.reject(error as Error));
  }
}

/** Tells the server that its session is over. One that does not hear it is left to let the session expire. */
export async function endSession(target: Target, send: typeof fetch): Promise<void> {
  if (!target.session?.id) return;
  const transport = await httpTransport(target, send);
  await transport.start();
  await within(DELETE_MS, transport.terminateSession()).catch(() => undefined);
  await transport.close();
}

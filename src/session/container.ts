// The Durable Object that owns a session's container. The only user of @cloudflare/sandbox.
import type { Files } from "@cloudflare/sandbox";
import { DurableObject } from "cloudflare:workers";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import type { SessionContainer } from "../contract/connectors/sandbox.ts";

/** The longest that Cloudflare keeps a container, and so its files, once its object is idle. */
const INACTIVITY_MS = 6 * 3_600_000;

async function textOf(stream: ReadableStream | null): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of (stream ?? []) as AsyncIterable<Uint8Array>) {
    text += decoder.decode(chunk, { stream: true });
    if (text.length > LIMITS.containerBytes)
      throw new Error(`it gave more than ${formatBytes(LIMITS.containerBytes)}. Ask for less.`);
  }
  return text + decoder.decode();
}

/** Its name is that of the `sandbox` connector, and is fixed by released configurations. */
export class Sandbox extends DurableObject implements SessionContainer {
  async exec({ command, cwd }: Parameters<SessionContainer["exec"]>[0]): ReturnType<SessionContainer["exec"]> {
    const container = await this.#keptContainer();
    const stop = new AbortController();
    const signal = AbortSignal.any([stop.signal, AbortSignal.timeout(LIMITS.wallMs * LIMITS.passWallFactor)]);
    const started = await container.exec(["sh", "-c", command], { cwd, signal });
    const [stdout, stderr, exitCode] = await Promise.all([
      textOf(started.stdout),
      textOf(started.stderr),
      started.exitCode,
    ]).finally(() => stop.abort());
    return { stdout, stderr, exitCode };
  }

  async readFile({ path }: { path: string }): Promise<string> {
    const files = await this.#files();
    return textOf((await files.readFile(path)).body);
  }

  async writeFile({ path, content }: { path: string; content: string }): Promise<null> {
    const files = await this.#files();
    await files.writeFile(path, content);
    return null;
  }

  async destroy(): Promise<void> {
    if (this.ctx.container?.running) await this.ctx.container.destroy();
  }

  protected container(): Pick<Container, "exec"> {
    const { container } = this.ctx;
    if (!container) throw new Error("no container is configured for the class Sandbox. See wrangler.toml.");
    if (!container.running) container.start({ image: container.images.sandbox!, enableInternet: false });
    return container;
  }

  /** The timeout is set at each use, because an object that starts again has none, though its container still runs. */
  async #keptContainer(): Promise<Pick<Container, "exec">> {
    const container = this.container();
    await this.ctx.container?.setInactivityTimeout(INACTIVITY_MS);
    return container;
  }

  async #files(): Promise<Files> {
    const { Files } = await import("@cloudflare/sandbox");
    return new Files(await this.#keptContainer());
  }
}

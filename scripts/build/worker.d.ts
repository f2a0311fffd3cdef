// What a developer who embeds Whittle may rely on. The rest of the Worker is private.
import type { CodemodeConnector } from "@cloudflare/codemode";
import type { ToolSet } from "ai";

export declare class Session<Env = unknown> {
  constructor(ctx: unknown, env: Env);
  protected ctx: ConstructorParameters<typeof CodemodeConnector>[0];
  protected env: Env;
  /** Override this to give every session tools of your own. */
  protected tools(): ToolSet | Promise<ToolSet>;
  /** Likewise, for connectors that were written for `@cloudflare/codemode`. */
  protected connectors(): CodemodeConnector[] | Promise<CodemodeConnector[]>;
}
export declare class Directory {}
export declare class Signer {}
export declare class Sandbox {}

declare const worker: { fetch(request: Request, env: unknown, ctx: unknown): Promise<Response> };
export default worker;

// What a developer who embeds Whittle may rely on. The rest of the Worker is private.
import type { ToolSet } from "ai";

export declare class Session<Env = unknown> {
  constructor(ctx: unknown, env: Env);
  protected env: Env;
  /** Override this to give every session tools of your own. */
  protected tools(): ToolSet | Promise<ToolSet>;
}
export declare class Directory {}
export declare class Signer {}
export declare class Sandbox {}

declare const worker: { fetch(request: Request, env: unknown, ctx: unknown): Promise<Response> };
export default worker;

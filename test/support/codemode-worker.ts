// Whittle with a developer's codemode connectors; and, at /their-agent, someone's codemode runtime with Whittle as a connector.
import {
  CodemodeConnector,
  createCodemodeRuntime,
  DynamicWorkerExecutor,
  OpenApiConnector,
} from "@cloudflare/codemode";
import { ToolSetConnector } from "@cloudflare/codemode/ai";
import { tool } from "ai";
import { DurableObject } from "cloudflare:workers";
import * as z from "zod";
import { WhittleConnector } from "../../dist/client/codemode.js";
import { createClient } from "../../dist/client/index.js";
import whittle, { Session as WhittleSession } from "../../dist/worker/index.js";

export { CodemodeRuntime } from "@cloudflare/codemode";
export { Directory, Signer } from "../../dist/worker/index.js";

/** The far side is a mock, which knows each session by its name. */
async function send(connector, path, body?, method = "POST") {
  const url = `${connector.env.FAR_SIDE}/${connector.ctx.id.name}${path}`;
  const response = await fetch(url, { method, body: JSON.stringify(body) });
  if (response.headers.has("crash")) connector.ctx.abort("The far side asked for a crash.");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

class Shop extends CodemodeConnector {
  name = () => "shop";
  instructions = () => "Charge only after shop.hold.";
  onPassEnd = (id, status) => send(this, "/passEnd", [id, status]);
  disposeExecution = (id, status) => send(this, "/dispose", [id, status]);

  tools() {
    const undoable = (name) => ({
      inputSchema: { type: "object", properties: { item: { type: "string" } }, required: ["item"] },
      execute: (args, context) => send(this, `/${name}`, { args, ...context }),
      revert: (args, result, context) => send(this, `/un${name}`, { args, result, ...context }),
    });
    return {
      hold: { ...undoable("hold"), description: "Reserve an item." },
      charge: { ...undoable("charge"), requiresApproval: true },
      email: { execute: () => send(this, "/email") },
      receipt: {
        execute: () => ({
          id: 2n ** 63n,
          pdf: new TextEncoder().encode("%PDF"),
          tax: NaN,
          tags: new Set("a"),
          at: new Date(NaN),
        }),
      },
    };
  }
}

class Pets extends OpenApiConnector {
  name = () => "pets";
  spec = () => send(this, "/spec", undefined, "GET");
  request = ({ path, method, body }) => send(this, path, body, method);
  tool = (name, derived) => ({ ...derived, requiresApproval: name === "deletePet" });
}

export class Session extends WhittleSession {
  protected override connectors() {
    const tools = { twice: tool({ inputSchema: z.object({ n: z.number() }), execute: ({ n }) => 2 * n }) };
    return [
      new Shop(this.ctx, this.env),
      new Pets(this.ctx, this.env),
      ...["state", "$db"].map((name) => new ToolSetConnector(this.ctx, { name, tools })),
    ];
  }
}

export class TheirAgent extends DurableObject {
  async run({ code, waitSeconds, ...options }) {
    const connector = new WhittleConnector(this.ctx, this.env, { client: createClient(options), waitSeconds });
    const executor = new DynamicWorkerExecutor({ loader: this.env.LOADER });
    const runtime = createCodemodeRuntime({ ctx: this.ctx, executor, connectors: [connector] });
    return JSON.stringify(
      await runtime.execute({ code }).catch(({ message }) => ({ status: "threw", error: message })),
    );
  }
}

export default {
  async fetch(request, env, ctx) {
    if (!request.url.endsWith("/their-agent")) return whittle.fetch(request, env, ctx);
    return new Response(await env.THEIRS.getByName("agent").run(await request.json()));
  },
};

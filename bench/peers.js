// The peers, each in a Durable Object behind HTTP, as their own docs set them up. They check nothing and audit nothing.
import { CodemodeConnector, createCodemodeRuntime, DynamicWorkerExecutor } from "@cloudflare/codemode";
import { createWorkspaceStateBackend, Workspace } from "@cloudflare/shell";
import { stateConnector } from "@cloudflare/shell/workers";
import { ExtensionManager } from "@cloudflare/think/extensions";
import { DurableObject } from "cloudflare:workers";

export { CodemodeRuntime } from "@cloudflare/codemode";

const bare = (loader, code) =>
  loader
    .get(crypto.randomUUID(), () => ({
      compatibilityDate: "2026-12-01",
      mainModule: "main.js",
      modules: { "main.js": code },
      globalOutbound: null,
    }))
    .getEntrypoint();

class Tools extends CodemodeConnector {
  name = () => "tools";
  tools = () => this.env.manager.getTools();
}

export class Peers extends DurableObject {
  manager = new ExtensionManager({ loader: this.env.LOADER, storage: this.ctx.storage });
  backend = createWorkspaceStateBackend(new Workspace({ sql: this.ctx.storage.sql }));

  async thinkDeploy({ name, source }) {
    await this.manager.unload(name);
    await this.manager.load({ name, version: "1" }, source);
    this.tools = this.manager.getTools();
    return {};
  }

  thinkCall({ tool, input }) {
    return this.tools[tool].execute(input);
  }

  execute({ code }) {
    const connectors = [stateConnector(this.ctx, this.backend), new Tools(this.ctx, { manager: this.manager })];
    this.runtime ??= createCodemodeRuntime({
      ctx: this.ctx,
      executor: new DynamicWorkerExecutor({ loader: this.env.LOADER }),
      connectors,
    });
    return this.runtime.execute({ code });
  }

  /** A bare load of a module, and its first answer. */
  async load({ code }) {
    this.loaded = bare(this.env.LOADER, code);
    return this.again({});
  }

  async again({ query = "" }) {
    return (await this.loaded.fetch(`http://guest/?${query}`)).json();
  }

  /** The least that an audited call can cost: one write and one RPC. */
  floor() {
    this.ctx.storage.kv.put("last", Date.now());
    return {};
  }
}

export default {
  async fetch(request, env) {
    const [, action, name = "peers"] = new URL(request.url).pathname.split("/");
    const body = await request.json();
    if (action === "bundle") {
      const { id, tarball, ...rest } = body;
      const { ok } = await env.BUNDLER.bundle({ ...rest, tarballs: { [id]: Uint8Array.fromBase64(tarball) } });
      return Response.json({ ok });
    }
    return Response.json(
      await (action === "compile" ? env.COMPILER.extension(body) : env.PEERS.getByName(name)[action](body)),
    );
  },
};

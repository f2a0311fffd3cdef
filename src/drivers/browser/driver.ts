// `cdp.*`: a real browser, which reaches only the hosts in the policy's `capabilities.net`.
import * as z from "zod";
import { refusalOf } from "../../../capabilities/hosts.ts";
import { normalizePath } from "../../../capabilities/paths.ts";
import { didYouMean } from "../../../runtime/json/nearest.ts";
import type { JsonSchema } from "../../../runtime/json/schema.ts";
import { signatureOf } from "../../../runtime/json/typescript.ts";
import { WhittleError } from "../../contract/errors.ts";
import { parseInput } from "../../contract/parse.ts";
import type { AuditLog } from "../../kernel/audit/log.ts";
import type { CallScope, Connector, Method, PreparedCall } from "../../kernel/effect.ts";
import type { Gate } from "../../kernel/policy.ts";
import type { Database } from "../../storage/database.ts";
import { Locks } from "../../storage/locks.ts";
import { ANYWHERE, type Files } from "../files/workspace.ts";
import type { Browser } from "./browser.ts";
import { ALLOWED_COMMANDS, PAGE_METHODS } from "../../contract/connectors/cdp.ts";
import { Page } from "./page.ts";

export interface CdpParts {
  db: Database;
  audit: AuditLog;
  gate: Gate;
  workspace: Files;
  browser: Browser;
  ownPort?: number;
}

let described: Method[] | undefined;

export class CdpConnector implements Connector {
  readonly name = "cdp";
  /** An execution has one page, so its calls take turns. */
  readonly #turns = new Locks();

  constructor(private readonly parts: CdpParts) {}

  methods(): Method[] {
    return (described ??= Object.entries(PAGE_METHODS).map(([name, { description, input, gives }]) => {
      const inputSchema = z.toJSONSchema(input, { io: "input" }) as JsonSchema;
      return {
        name,
        description,
        signature: signatureOf({ name, description, inputSchema }, true).replace(
          /Promise<any>;$/,
          `Promise<${gives}>;`,
        ),
      };
    }));
  }

  typeFor(code: string): string {
    return `{ ${
      code.includes("cdp")
        ? this.methods()
            .map(({ signature }) => signature)
            .join("\n")
        : ""
    } }`;
  }

  prepare(name: string, given: unknown): PreparedCall {
    const method = Object.hasOwn(PAGE_METHODS, name) ? PAGE_METHODS[name] : undefined;
    if (!method)
      throw new WhittleError("not_found", `cdp.${name} does not exist.${didYouMean(name, Object.keys(PAGE_METHODS))}`);
    const args = parseInput(method.input, given, `cdp.${name}: `);
    const gated = { call: `cdp.${name}`, rules: [`cdp.${name}`, ...(name === "screenshot" ? ["state.write"] : [])] };
    const run: PreparedCall["run"] = async (scope) => {
      const { audit, gate } = this.parts;
      const { caller, callId, executionId } = scope;
      gate.enforce(gated, caller, scope.approved);
      audit.append("capability.used", caller, { capability: "cdp", method: name, callId, executionId }, { args });
      const result = await method.run(new Page((command, params = {}) => this.#send(scope, command, params)), args);
      if (result instanceof Uint8Array) return { value: await this.#save(String(args.path), result, scope) };
      scope.onDone?.(result);
      return { value: result };
    };
    return { ...gated, args, run: (scope) => this.#turns.with(scope.executionId ?? "", () => run(scope)) };
  }

  release(executionId: string): Promise<void> {
    return this.#turns.with(executionId, async () => {
      const handle = this.#takeHandle(executionId);
      if (handle) await this.parts.browser.close(handle);
    });
  }

  #takeHandle(executionId: string): string | undefined {
    return this.parts.db.value("DELETE FROM pages WHERE execution_id = ? RETURNING handle", executionId);
  }

  #refusal(method: string, params: { url?: unknown }, hosts: string[]): string | undefined {
    if (!ALLOWED_COMMANDS.includes(method))
      return `cdp.send does not allow ${method.slice(0, 100)}. It allows: ${ALLOWED_COMMANDS.join(", ")}.`;
    if (method !== "Page.navigate" || params.url === "about:blank") return undefined;
    const url = typeof params.url === "string" && URL.parse(params.url);
    return url
      ? refusalOf(hosts, url, this.parts.ownPort)
      : "The page opens absolute URLs only, such as https://example.com/.";
  }

  async #send<Result>(
    { caller, callId, executionId = "" }: CallScope,
    method: string,
    params: object,
  ): Promise<Result> {
    const { db, audit, gate, browser } = this.parts;
    const hosts = gate.policy.capabilities.net ?? [];
    const deny = (reason: string): WhittleError => {
      audit.append("capability.denied", caller, {
        capability: "cdp",
        callId,
        executionId,
        reason: reason.slice(0, 1500),
      });
      return new WhittleError("denied", reason.replace("to capabilities.net", "to the policy's capabilities.net"));
    };
    const refusal = this.#refusal(method, params, hosts);
    if (refusal) throw deny(refusal);

    let handle = db.value<string>("SELECT handle FROM pages WHERE execution_id = ?", executionId);
    if (!handle) db.run("INSERT INTO pages VALUES (?, ?)", executionId, (handle = await browser.open(hosts)));
    const { result, error, refusals = [], gone } = await browser.send(handle, { method, params, hosts });
    const [denied] = refusals.map(deny);
    if (gone) {
      this.#takeHandle(executionId);
      throw new WhittleError(
        "browser_failed",
        "The browser was restarted, and this execution's page is gone. Open it again.",
      );
    }
    if (denied && (result as { errorText?: string } | undefined)?.errorText) throw denied;
    if (error) throw new WhittleError("browser_failed", `${method}: ${error}`);
    return result as Result;
  }

  async #save(path: string, png: Uint8Array, { onChanges, onDone }: CallScope): Promise<unknown> {
    const saved = { path: normalizePath(path), size: png.length };
    await this.parts.workspace.transact({
      access: ANYWHERE,
      work: (draft) => draft.writeFileBytes(path, png),
      record: (_, changes) => {
        onChanges?.(changes);
        onDone?.(saved);
      },
    });
    return saved;
  }
}

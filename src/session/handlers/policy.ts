import { Buffer } from "node:buffer";
import { readRequest } from "../../../capabilities/request.ts";
import { conditionArgs, STATE_METHODS } from "../../contract/connectors/state.ts";
import { WhittleError } from "../../contract/errors.ts";
import { type Input, type Output, sessionOperations } from "../../contract/operations.ts";
import { parseInput } from "../../contract/parse.ts";
import type { Catalog } from "../../extensions/catalog.ts";
import { checkConditions } from "../../kernel/conditions.ts";
import type { PolicySubject } from "../../kernel/effect.ts";
import type { SessionPolicy } from "../../kernel/policy.ts";
import type { TemplateCopy } from "../../kernel/template.ts";
import { requestOf, subjectOfCall } from "../../tools/apis/request.ts";
import type { ToolDirectory } from "../../tools/directory.ts";
import { type SessionTool, shellSubject, subjectOf } from "../../tools/tool.ts";
import { type HandlersOf, named } from "./handler.ts";

type Question = Input<"policy.explain">;
type TriedRequest = NonNullable<Question["request"]>;

const invalid = (message: string): WhittleError => new WhittleError("invalid_input", message);

function bodyOf({ body, json, form }: TriedRequest): { type?: string; bytes: Uint8Array | null } {
  if (json !== undefined) return { type: "application/json", bytes: Buffer.from(JSON.stringify(json)) };
  if (form)
    return { type: "application/x-www-form-urlencoded", bytes: Buffer.from(new URLSearchParams(form).toString()) };
  if (typeof body === "string") return { bytes: Buffer.from(body) };
  return { bytes: body ? Buffer.from(body.$bytes, "base64") : null };
}

function ofRequest(tried: TriedRequest, extension: string | undefined, digest: string | undefined): PolicySubject {
  const { method, host, path, query } = tried;
  const url = URL.parse(tried.url ?? (host ? `https://${host}${path.startsWith("/") ? "" : "/"}${path}` : ""));
  if (!url || !/^https?:$/.test(url.protocol))
    throw invalid('request.url: expected a whole URL, such as "https://api.example.com/v1/refunds".');
  url.hostname = url.hostname.replace(/\.$/, "");
  for (const [name, value] of Object.entries(query ?? {})) url.searchParams.append(name, value);
  const { type, bytes } = bodyOf(tried);
  const byName = Map.groupBy(Object.entries(tried.headers), ([name]) => name.toLowerCase());
  const given = Array.from(byName, ([name, all]) => [name, all.map(([, value]) => value).join(", ")] as const);
  const headers = Object.fromEntries([...(type ? [["content-type", type] as const] : []), ...given]);
  const reading = readRequest({ method, url, headers, body: bytes });
  const request = { url, label: `${method} ${url.origin}${url.pathname}`, secrets: [], read: () => reading };
  return { call: "fetch", rules: [], extension, digest, request };
}

async function ofTool(tool: SessionTool, args: unknown): Promise<PolicySubject> {
  return { ...(tool.kind === "api" ? subjectOfCall(tool, await requestOf(tool, args)) : subjectOf(tool)), args };
}

async function ofCall(call: string, args: unknown, tools: ToolDirectory): Promise<PolicySubject> {
  const [, family, method = ""] = /^(tools|state|shell|cdp|sandbox)\.([^.]+)$/.exec(call) ?? [];
  const plain = { call, rules: [call], args };
  switch (family) {
    case "tools":
      // A rule can be tried before its tool is deployed.
      return tools.ownerOf(method) || tools.isReserved(method) ? ofTool(tools.get(method), args) : plain;
    case "state": {
      const rules = method === "read" || method === "write" ? [call] : STATE_METHODS.get(method)?.rules;
      if (!rules) throw new WhittleError("not_found", `${call} does not exist.`);
      return { call, rules, args: conditionArgs(method, Object(args) as object) };
    }
    case "shell": {
      const { readOnly } = Object(args) as { readOnly?: boolean };
      return { ...shellSubject(!!readOnly), args };
    }
    case "cdp":
      return method === "screenshot" ? { ...plain, rules: [call, "state.write"] } : plain;
    case "sandbox":
      return { ...plain, asksByDefault: true };
    default:
      throw invalid(
        `call: expected a name such as "tools.${call.replace(/\W/g, "_").slice(0, 64)}" or "state.writeFile".`,
      );
  }
}

export function policyHandlers(
  policy: SessionPolicy,
  template: TemplateCopy,
  tools: ToolDirectory,
  catalog: Catalog,
): HandlersOf<"policy"> {
  function current(): Output<"policy.get"> {
    const { name = "", version = 0, policy: ceiling } = template.current ?? {};
    return { policy: policy.current, version: policy.version, template: ceiling && { name, version, policy: ceiling } };
  }

  async function subjectFor({ call, args = {}, request, extension }: Question): Promise<PolicySubject> {
    if ((call === undefined) === (request === undefined))
      throw invalid("Send either `call` with `args`, or `request`.");
    if (call !== undefined && call !== "fetch") return ofCall(call, args, tools);
    const tried = request ?? parseInput(sessionOperations["policy.explain"].input, { request: args }).request!;
    return ofRequest(tried, extension, catalog.live(extension ?? "")?.digest);
  }

  return {
    "policy.get": current,
    "policy.set": async ({ expectedVersion, ...fields }, run) => {
      await checkConditions(fields);
      run.checkLive();
      policy.set(fields, run.caller, expectedVersion);
      return current();
    },
    "policy.explain": async (question, { caller }) => {
      // Its conditions would run on the sessions' own thread.
      if (question.policy && caller.role !== "admin")
        throw new WhittleError("forbidden", "Only the admin can try a policy that is not saved. Leave `policy` out.");
      await checkConditions(question.policy ?? {});
      const asker = { caller: { ...caller, ...question.caller }, extension: question.extension };
      const draft = question.policy && policy.with(question.policy);
      const verdict = policy.verdict(await subjectFor(question), asker, draft);
      const { action, reason, approvers, rule } = verdict;
      return { action, reason, approvers, rule, template: verdict.template };
    },
    "policy.remembered": (page) => named("remembered", policy.remembered.list(page)),
    "policy.forget": ({ id }, { caller }) => policy.remembered.forget(id, caller),
  };
}

// whittle_describe.
import guide from "../../../docs/guide.md";
import { signatureOf } from "../../../runtime/json/typescript.ts";
import { callFacts, callLine } from "../../contract/call-text.ts";
import { clip } from "../../contract/clip.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { ListedSecret } from "../../contract/operations/secrets.ts";
import type { Caller } from "../../contract/roles.ts";
import type { PastCall } from "../../contract/shapes.ts";
import type { Secrets } from "../../credentials/secrets.ts";
import type { RemoteLibrary } from "../../extensions/library-store.ts";
import type { Catalog } from "../../extensions/catalog.ts";
import type { Deployer } from "../../extensions/deployer.ts";
import type { ExtensionViews } from "../../extensions/views.ts";
import type { CallReader } from "../../kernel/calls/reader.ts";
import type { TemplateCopy } from "../../kernel/template.ts";
import type { Description, Reference } from "../../tools/reference.ts";

const MATCH_CHARACTERS = 1200;

export interface DescribeDependencies {
  catalog: Catalog;
  views: ExtensionViews;
  deployer: Deployer;
  reference: Reference;
  library: RemoteLibrary;
  template: TemplateCopy;
  calls: CallReader;
  secrets: Secrets;
}

function ofCall(call: PastCall, most: number): string {
  return [callLine(call), ...callFacts(call, most).map(([label, text]) => `${label}: ${text}`)].join("\n");
}

/** The latest calls in a line each, and the latest failure with the end of what it did. */
function ofCalls(
  { calls }: DescribeDependencies,
  filter: { tool?: string; extension?: string },
  viewer: Caller,
): string | undefined {
  const latest = calls.list({ ...filter, limit: (filter.tool ?? filter.extension) ? 5 : 20 }, viewer).items;
  const [failure] = calls.list({ ...filter, status: "failed", limit: 1 }, viewer).items;
  if (latest.length === 0) return undefined;
  const list = `The latest calls. Describe one's id to see it whole:\n${latest.map(callLine).join("\n")}`;
  if (!failure) return list;
  const logs = failure.logs
    .slice(-20)
    .map(({ level, message }) => ({ level, message: message.slice(0, 300).toWellFormed() }));
  const requests = failure.requests.slice(-10);
  const omittedRequests = (failure.omittedRequests ?? 0) + failure.requests.length - requests.length;
  return `${list}\n\nThe latest that failed:\n${ofCall({ ...failure, logs, requests, omittedRequests }, 1000)}`;
}

function ofSecret({ name, hosts, type, in: places, connection = "connected" }: ListedSecret): string {
  if (type === "hmac") return `${name}, to sign with: await ctx.hmac("${name}", data)`;
  const uses = {
    value: places && `it goes in a request's ${places.join(" or ")}`,
    oauth2: "an access token: send it as `Bearer`",
    jwt: "a signed JWT: send it as `Bearer`",
    aws: "send it as `authorization`, or give it to an SDK as both keys, and the request is signed",
  };
  const notes = [uses[type ?? "value"], connection !== "connected" && "the admin must connect it first"].filter(
    Boolean,
  );
  return `${name}, for ${hosts.join(", ")}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}`;
}

function ofSecrets({ secrets }: DescribeDependencies): string {
  const lines = secrets.list({}).items.map(ofSecret);
  if (lines.length === 0) return "No secret is set. Only the admin can set one, with PUT /secrets/{NAME}.";
  return `These secrets are set. To use one, declare it in \`secrets\` and its host in \`net\`:\n${lines.join("\n")}`;
}

function ofExtension(deps: DescribeDependencies, name: string, viewer: Caller, tool?: string): string | undefined {
  const { catalog, views, deployer } = deps;
  const live = catalog.live(name);
  const { files: last, dependencies } = deployer.lastSent(name) ?? {};
  if (!last) return undefined;
  const isLive = live && JSON.stringify(last) === JSON.stringify(catalog.files(live));
  return [
    live
      ? `${name} is live as version ${live.version}:\n${views
          .tools(live)
          .map((tool) => signatureOf(tool, true))
          .join("\n")}`
      : `${name} is not live.`,
    dependencies && `dependencies: ${JSON.stringify(dependencies)}`,
    ofCalls(deps, { extension: name, tool }, viewer),
    isLive ? "Its source:" : "The last source sent, which is not live, and which `edits` apply to:",
    ...Object.entries(last).map(([file, text]) => `// ${file}\n${text}`),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** The types of one operation of an API can fill pages. */
function ofMatch({ path, description = "", types }: Description): string {
  if (types.length <= MATCH_CHARACTERS) return `${path}: ${types}`;
  return `${path}: ${clip(description, 300)} Describe this name for its types.`;
}

export async function describe(deps: DescribeDependencies, target: string, viewer: Caller): Promise<string> {
  const { catalog, reference } = deps;
  if (target === "" || target === "guide") return guide;
  const isConnector = reference.connectors.some(({ name }) => name === target);
  const extension = isConnector ? undefined : ofExtension(deps, target, viewer);
  if (extension) return extension;
  if (target === "secrets") return ofSecrets(deps);
  if (target === "calls") return ofCalls(deps, {}, viewer) ?? "No call of a tool has ended yet.";
  const call = deps.calls.find(target, viewer);
  if (call) return ofCall(call, Infinity);
  try {
    const { types, path, kind, description } = reference.describe(target);
    if (kind === "connector" && description) return `${description}\n\n${types}`;
    const tool = path.replace(/^tools\./, "");
    const owner = catalog.ownerOf(tool);
    const more = owner ? ofExtension(deps, owner, viewer, tool) : tool !== path && ofCalls(deps, { tool }, viewer);
    return more ? `${types}\n\n${more}` : types;
  } catch (error) {
    if (!(error instanceof WhittleError)) throw error;
    const { results } = await reference.search(target);
    const found = results.slice(0, 12).map(({ path }) => ofMatch(reference.describe(path)));
    const entries = deps.template.hasLibrary ? (await deps.library("list", { query: target, limit: 5 })).items : [];
    for (const { name, description, tools, publisher } of entries) {
      const install = `whittle_deploy({ name: "${name}", library: "${name}" })`;
      found.push(
        `In the library, from ${publisher.subject}: ${description} Its tools: ${tools.map((tool) => tool.name).join(", ")}. Install it with ${install}.`,
      );
    }
    return found.join("\n") || `Nothing matches. ${error.message} The target "tools" lists every tool.`;
  }
}

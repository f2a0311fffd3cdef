// The isolate that reads OpenAPI documents. One can be many megabytes, so this is kept off the sessions' thread.
import { WorkerEntrypoint } from "cloudflare:workers";
import { CORE_SCHEMA, load, mergeTag } from "js-yaml";
import { formatBytes, LIMITS } from "../../capabilities/limits.ts";
import { sayIdle, sayRunning } from "../guest/trace.ts";
import { type Fields, isObject } from "../json/schema.ts";
import { BadDocument, clip, fieldsOf, followed, type OperationSite, textOf } from "./document.ts";
import { operationOf, serverOf, summaryOf } from "./operation.ts";
import type { ApiDocument, ReaderApi } from "./protocol.ts";
import { needsSeveralKeys } from "./security.ts";

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options"];
/** About how many characters an operation's input schema may take, and those of all together. */
const BUDGET = { each: 24_000, all: 16_000_000 };

function parse(text: string): unknown {
  if (/^\s*```/.test(text)) throw new BadDocument("It is in a Markdown fence. Take out the lines with ```.");
  const isJson = /^\s*\{/.test(text) && !/^\s*\{\s*[\w']/.test(text);
  try {
    return isJson ? JSON.parse(text) : load(text, { schema: CORE_SCHEMA.withTags(mergeTag), json: true });
  } catch (error) {
    // Both parsers go on to quote the text.
    const [reason] = (error as Error).message.split(/\n|, (?:\.\.\.)?"/);
    throw new BadDocument(`It is not valid ${isJson ? "JSON" : "YAML"}: ${clip(reason!, 300)}.`);
  }
}

function rootOf(spec: unknown): Fields {
  if (typeof spec === "string" && /^https?:\/\/\S+$/.test(spec.trim()))
    throw new BadDocument("That is a URL. Download the document, and send it.");
  const root = typeof spec === "string" ? parse(spec) : spec;
  if (isObject(root) && "swagger" in root)
    throw new BadDocument("It is Swagger 2. Convert it to OpenAPI 3, as swagger2openapi does.");
  const version = isObject(root) && root.openapi;
  if ((typeof version === "string" || typeof version === "number") && /^3(\.|$)/.test(String(version)))
    return root as Fields;
  throw new BadDocument('It has no "openapi": "3.x". Send { "spec": an OpenAPI 3 document }, in JSON or YAML.');
}

function read(text: string, heartbeat: () => void): ApiDocument {
  const sent = parse(text);
  const { spec, ...fields } = isObject(sent) && "spec" in sent ? sent : { spec: sent };
  const root = rootOf(spec);
  const skipped: ApiDocument["skipped"] = [];
  const unlessBad = <T>(tool: string, work: () => T[]): T[] => {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof BadDocument)) throw error;
      if (skipped.length < LIMITS.pageItems) skipped.push({ tool: clip(tool, 200), reason: error.message });
      return [];
    }
  };
  const paths = Object.entries(fieldsOf(root.paths)).filter(([path]) => !path.startsWith("x-"));
  const sites = paths.flatMap(([path, given]) =>
    unlessBad(path, (): OperationSite[] => {
      const item = followed(root, given);
      const methods = METHODS.filter((method) => isObject(item[method]));
      return methods.map((method) => ({
        root,
        method: method.toUpperCase(),
        path,
        item,
        operation: fieldsOf(item[method]),
      }));
    }),
  );
  if (sites.length > LIMITS.apiOperations)
    throw new BadDocument(
      `It has ${sites.length} operations, and a session has at most ${LIMITS.apiOperations}. Leave out the paths that are not needed.`,
    );

  const budget = Math.min(BUDGET.each, BUDGET.all / sites.length);
  let size = 0;
  const operations = sites.flatMap((site, index) => {
    if (index % 100 === 0) heartbeat();
    const { method, path } = site;
    const id = clip(textOf(site.operation.operationId) || `${method.toLowerCase()} ${path}`, 200);
    const listed = unlessBad(id, () => {
      const operation = operationOf(site, budget);
      const { server, placements } = operation;
      return [
        {
          id,
          method,
          path,
          server,
          placements,
          needsSeveralKeys: needsSeveralKeys(site),
          summary: summaryOf(site),
          json: JSON.stringify(operation),
        },
      ];
    });
    size += listed[0]?.json.length ?? 0;
    if (size <= LIMITS.apiDocumentBytes) return listed;
    throw new BadDocument(`Written out, its operations are over ${formatBytes(LIMITS.apiDocumentBytes)}. Split it.`);
  });
  if (operations.length === 0)
    throw new BadDocument(`It has no operation under "paths" that can be used. ${skipped[0]?.reason ?? ""}`.trim());
  const { title, version } = fieldsOf(root.info);
  const about = {
    title: clip(textOf(title), 200),
    version: clip(typeof version === "number" ? String(version) : textOf(version), 100),
  };
  return { fields, ...about, server: serverOf(root), operations, skipped };
}

export default class Reader extends WorkerEntrypoint implements ReaderApi {
  read(text: string, _?: undefined, trace?: string): ReturnType<ReaderApi["read"]> {
    const heartbeat = (): void => sayRunning(trace);
    try {
      heartbeat();
      return { ok: true, document: read(text, heartbeat) };
    } catch (error) {
      if (!(error instanceof BadDocument)) throw error;
      return { ok: false, message: error.message };
    } finally {
      sayIdle(trace);
    }
  }
}

// Every tool of the session, by name: the embedded ones, the extensions', the outside MCP servers' and the APIs'.
import { didYouMean } from "../../runtime/json/nearest.ts";
import { propertyName, signatureOf } from "../../runtime/json/typescript.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Input } from "../contract/operations.ts";
import { type Caller, mayUse } from "../contract/roles.ts";
import type { Tool } from "../contract/shapes.ts";
import type { Catalog } from "../extensions/catalog.ts";
import type { PolicySubject } from "../kernel/effect.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import { fillPage, type Page, pageSize } from "../storage/page.ts";
import type { ApiStore } from "./apis/store.ts";
import type { Embedded } from "./embedded.ts";
import type { McpLink } from "./mcp/link.ts";
import type { McpServers } from "./mcp/servers.ts";
import { type SessionTool, subjectOf, subjectOfApiTool, type ToolSource } from "./tool.ts";

export class ToolDirectory implements ToolSource {
  constructor(
    private readonly embedded: Embedded,
    private readonly catalog: Catalog,
    private readonly mcp: McpServers,
    private readonly apis: ApiStore,
    private readonly policy: SessionPolicy,
  ) {}

  names(after = ""): string[] {
    const others = [...this.embedded.names(), ...this.apis.names()]
      .filter((name) => name > after)
      .concat(this.mcp.names(after));
    const names = this.catalog.toolNames(after);
    return others.length > 0 ? [...new Set([...others, ...names])].sort() : names;
  }

  /** Those to show a model unasked, and in this order. The tools of a large API are found by searching. */
  listedNames(): string[] {
    const { api = [], other = [] } = Object.groupBy(this.names(), (name) => (this.apis.head(name) ? "api" : "other"));
    return [...other, ...api.filter((name) => !this.apis.isUnlisted(name))];
  }

  /** What a search needs of a tool. For an API's, that reads no schema. */
  summarize(name: string): { description: string; isUnlisted: boolean } {
    const description = this.apis.head(name)?.summary ?? this.get(name).spec.description;
    return { description, isUnlisted: this.apis.isUnlisted(name) };
  }

  get(name: string): SessionTool {
    const owner = this.ownerOf(name);
    const other = this.embedded.find(name) ?? (owner ? undefined : (this.apis.find(name) ?? this.mcp.find(name)));
    if (other) return other;
    const live = this.catalog.live(owner ?? "");
    const spec = live?.tools.find((each) => each.name === name);
    if (live && spec) return { kind: "extension", spec, live };
    this.embedded.connectors.checkAvailable(name);
    throw new WhittleError(
      "not_found",
      `There is no tool ${JSON.stringify(name.slice(0, 100))}.${this.#suggest(name)}`,
    );
  }

  digestOf(name: string): string | undefined {
    return this.apis.head(name)?.digest;
  }

  has(name: string): boolean {
    return !!this.ownerOf(name) || !!this.embedded.find(name) || !!this.mcp.find(name) || !!this.apis.head(name);
  }

  ownerOf(name: string): string | undefined {
    return this.catalog.ownerOf(name);
  }

  /** Whether a tool that is not an extension's has this name. */
  isReserved(name: string): boolean {
    return this.embedded.has(name) || !!this.mcp.find(name) || !!this.apis.head(name);
  }

  async refresh(name: string): Promise<void> {
    const { connectors } = this.embedded;
    if (connectors.has(name) && !this.embedded.find(name)) await connectors.retry();
    await this.mcp.refreshFor(name);
  }

  tellConnectors(executionId: string, status: string): Promise<void> {
    return this.embedded.connectors.tell(executionId, status);
  }

  linkTo(server: string): McpLink {
    return this.mcp.link(server);
  }

  describe(name: string): Tool {
    const tool = this.get(name);
    const { description, inputSchema, outputSchema } = tool.spec;
    return { name, description, inputSchema, outputSchema, needsApproval: this.policy.asksAbout(subjectOf(tool)) };
  }

  subjectOf(name: string): PolicySubject {
    const head = this.apis.head(name);
    return head ? subjectOfApiTool(name, head.method, head.digest) : subjectOf(this.get(name));
  }

  list({ prefix = "", search = "", listed, ...request }: Input<"tools.list">, viewer: Caller): Page<Tool> {
    const isWanted = (name: string): boolean =>
      mayUse(viewer, name) &&
      name.startsWith(prefix) &&
      name.toLowerCase().includes(search.toLowerCase()) &&
      !(listed && this.apis.isUnlisted(name));
    return fillPage(this.names(request.after).filter(isWanted), pageSize(request), (name) => this.describe(name));
  }

  /** The error for a tool that is not there suggests others, which a caller token is not to learn of. */
  checkExists(name: string, viewer: Caller): void {
    if (this.has(name) || this.isReserved(name)) return;
    const own = this.names().filter((each) => mayUse(viewer, each));
    throw new WhittleError(
      "not_found",
      `There is no tool ${JSON.stringify(name.slice(0, 100))}.${didYouMean(name, own)}`,
    );
  }

  /** Only the tools that `text` mentions get their types, so a compile costs no more in a large session. */
  declarations(text: string): Record<string, string> {
    if (!text.includes("tools")) return {};
    const words = new Set(text.match(/[\p{ID_Continue}$]+/gu));
    const declare = (name: string): string =>
      words.has(name) ? signatureOf(this.get(name).spec) : `${propertyName(name)}(input?: any): Promise<any>;`;
    return Object.fromEntries(this.names().map((name) => [name, declare(name)]));
  }

  #suggest(name: string): string {
    const names = this.names();
    const meant = names.find((each) => each.endsWith(`_${name}`));
    const suggestion = meant ? ` Did you mean "${meant}"?` : didYouMean(name, names);
    if (suggestion) return suggestion;
    if (names.length === 0) return " None is deployed yet.";
    return ` The tools are: ${names.slice(0, 20).join(", ")}${names.length > 20 ? ", ..." : "."}`;
  }
}

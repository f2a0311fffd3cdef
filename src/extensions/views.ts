// Extensions and their versions, as the API shows them.
import { versionOf } from "../../runtime/bundler/protocol.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import type { Extension, Tool } from "../contract/shapes.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import { fillPage, numericCursor, type Page, type PageRequest, pageSize } from "../storage/page.ts";
import { type Build, type Catalog, type Live, subjectOfTool, type Version } from "./catalog.ts";

export class ExtensionViews {
  constructor(
    private readonly catalog: Catalog,
    private readonly policy: SessionPolicy,
  ) {}

  tools(build: Build): Tool[] {
    return build.tools.map((tool) => {
      const { name, description, inputSchema, outputSchema } = tool;
      return {
        name,
        description,
        inputSchema,
        outputSchema,
        needsApproval: this.policy.asksAbout(subjectOfTool(build, tool)),
      };
    });
  }

  of(version: Version): Extension {
    const { extension, digest, capabilities, grant, deployedAt, deployedBy, rollbackOf, suspended } = version;
    const tools = this.tools(version);
    return {
      name: extension,
      version: version.version,
      digest,
      capabilities,
      grant,
      tools,
      dependencies:
        version.lock &&
        Object.fromEntries(Object.entries(version.lock.root).map(([name, id]) => [name, versionOf(id)])),
      installedFrom: version.installedFrom,
      template: version.template,
      deployedAt,
      deployedBy,
      rollbackOf,
      suspended,
    };
  }

  live(name: string): Live {
    const live = this.catalog.live(name);
    if (!live) throw this.#missing(name);
    return live;
  }

  version(name: string, number: number): Version {
    const version = this.catalog.version(name, number);
    if (version) return version;
    const latest = this.catalog.latest(name);
    throw latest
      ? new WhittleError("not_found", `${name} has no version ${number}. Its versions are 1 to ${latest}.`)
      : this.#missing(name);
  }

  list(request: PageRequest): Page<Extension> {
    return fillPage(this.catalog.names(request.after), pageSize(request), (name) => this.of(this.live(name)));
  }

  versions(name: string, request: PageRequest): Page<Extension> {
    const after = numericCursor(request) ?? 0;
    const latest = this.catalog.latest(name);
    const size = pageSize(request);
    if (latest === 0) throw this.#missing(name);
    const numbers = Array.from({ length: Math.min(latest - after, size + 1) }, (_, index) => after + index + 1);
    return fillPage(numbers, size, (number) => this.of(this.version(name, number)));
  }

  #missing(name: string): WhittleError {
    return new WhittleError(
      "not_found",
      `No extension ${JSON.stringify(name)} is deployed.${didYouMean(name, this.catalog.names())}`,
    );
  }
}

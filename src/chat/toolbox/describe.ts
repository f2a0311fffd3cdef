// whittle_describe.
import guide from "../../../docs/guide.md";
import { signatureOf } from "../../../runtime/json/typescript.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { RemoteLibrary } from "../../account/library-store.ts";
import type { Catalog } from "../../extensions/catalog.ts";
import type { Deployer } from "../../extensions/deployer.ts";
import type { ExtensionViews } from "../../extensions/views.ts";
import type { Reference } from "../../tools/reference.ts";

export interface DescribeDependencies {
  catalog: Catalog;
  views: ExtensionViews;
  deployer: Deployer;
  reference: Reference;
  library: RemoteLibrary;
}

function ofExtension({ catalog, views, deployer }: DescribeDependencies, name: string): string | undefined {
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
    ...(dependencies ? [`dependencies: ${JSON.stringify(dependencies)}`] : []),
    isLive ? "Its source:" : "The last source sent, which is not live, and which `edits` apply to:",
    ...Object.entries(last).map(([file, text]) => `// ${file}\n${text}`),
  ].join("\n\n");
}

export async function describe(deps: DescribeDependencies, target: string): Promise<string> {
  const { catalog, reference } = deps;
  if (target === "" || target === "guide") return guide;
  const isConnector = reference.connectors.some(({ name }) => name === target);
  const extension = isConnector ? undefined : ofExtension(deps, target);
  if (extension) return extension;
  try {
    const { types, path } = reference.describe(target);
    const owner = catalog.ownerOf(path.replace(/^tools\./, ""));
    return owner ? `${types}\n\n${ofExtension(deps, owner)}` : types;
  } catch (error) {
    if (!(error instanceof WhittleError)) throw error;
    const { results } = await reference.search(target);
    const found = results.slice(0, 12).map(({ path }) => `${path}: ${reference.describe(path).types}`);
    for (const { name, description, tools, publisher } of (await deps.library("list", { query: target, limit: 5 }))
      .items) {
      const install = `whittle_deploy({ name: "${name}", library: "${name}" })`;
      found.push(
        `In the library, from ${publisher.subject}: ${description} Its tools: ${tools.map((tool) => tool.name).join(", ")}. Install it with ${install}.`,
      );
    }
    return found.join("\n") || `Nothing matches. ${error.message} The target "tools" lists every tool.`;
  }
}

import type { RemoteLibrary } from "../../extensions/library-store.ts";
import type { Catalog } from "../../extensions/catalog.ts";
import type { Deployer } from "../../extensions/deployer.ts";
import type { Library } from "../../extensions/library.ts";
import type { ExtensionViews } from "../../extensions/views.ts";
import type { TemplateCopy } from "../../kernel/template.ts";
import { numericCursor, pageByName, pageSize } from "../../storage/page.ts";
import { matchOf } from "../../storage/words.ts";
import { type HandlersOf, named } from "./handler.ts";

export function extensionHandlers(
  deployer: Deployer,
  views: ExtensionViews,
  catalog: Catalog,
): HandlersOf<"extensions"> {
  return {
    "extensions.deploy": (source, run) => deployer.deploy(source, run),
    "extensions.check": (source, run) => deployer.check(source, run),
    "extensions.list": (page) => named("extensions", views.list(page)),
    "extensions.get": ({ name }) => ({ extension: views.of(views.live(name)) }),
    "extensions.versions": ({ name, ...page }) => named("versions", views.versions(name, page)),
    "extensions.version": ({ name, version: number }) => {
      const version = views.version(name, number);
      return { extension: { ...views.of(version), files: catalog.files(version), lock: version.lock } };
    },
    "extensions.rollback": (input, run) => deployer.rollback(input, run),
    "extensions.delete": ({ name }, run) => deployer.delete(name, run),
    "extensions.suspend": (input) => deployer.suspend(input),
  };
}

export function libraryHandlers(
  library: Library,
  store: RemoteLibrary,
  template: TemplateCopy,
): HandlersOf<"library" | "publishers"> {
  return {
    "library.publish": async (input, { caller }) => ({ entry: await library.publish(input, caller) }),
    "library.list": async (request, { caller }) => {
      if (!template.hasLibrary && caller.role !== "admin") return { entries: [], next: null };
      // Checked here, since an error loses its code on the way from the store.
      if (matchOf(request.query ?? "")) numericCursor(request);
      return named("entries", await store("list", request));
    },
    "library.versions": async ({ name, ...page }) => {
      await library.get(name, undefined);
      const before = numericCursor(page) ?? Number.MAX_SAFE_INTEGER;
      return named("versions", await store("versions", name, before, pageSize(page, 100)));
    },
    "library.get": async ({ name, version }) => ({ ...(await library.get(name, version)), lock: undefined }),
    "library.install": (input, run) => library.install(input, run),
    "library.export": async (input, { caller }) => ({ signed: await library.export(input, caller) }),
    "library.import": async ({ signed }, run) => ({ entry: await library.import(signed, run) }),
    "library.delete": ({ name }, { caller }) => library.remove(name, caller),
    "publishers.trust": (input, { caller }) => library.trust(input, caller),
    "publishers.list": async (page) => named("publishers", pageByName(await store("publishers"), page)),
    "publishers.delete": ({ name }, { caller }) => library.distrust(name, caller),
  };
}

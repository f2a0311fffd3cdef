// What the host and the bundler's isolate say to each other.

/** Resolved dependencies. A package's id is "name@version", and each names the ids that its own imports mean. */
export interface Lock {
  /** What was asked for: a range or a tag, by name. */
  requested: Record<string, string>;
  root: Record<string, string>;
  packages: Record<string, { integrity: string; dependencies: Record<string, string> }>;
}

/** Whose build of a package is taken, where it has several. One for workers always comes first. */
export type Builds = "node" | "browser";

export interface BundleRequest {
  builds: Builds;
  lock: Lock;
  /** What the extension's files import, such as "date-fns/format". */
  specifiers: string[];
  /** Verified, by id. */
  tarballs: Record<string, Uint8Array>;
  /** `CLOUDFLARE_LIMITS` hold. */
  isOnCloudflare?: boolean;
}

/** The declarations that the specifiers reach, by absolute name. */
export interface PackageTypes {
  files: Record<string, string>;
  /** For each file, what its imports name. The extension's own are under "". */
  links: Record<string, Record<string, string>>;
}

export interface Bundled {
  /** The module packages.js, with its guards. */
  code: string;
  /** The files that packages read from their own folders, as base64, by path. */
  data?: Record<string, string>;
  /** Some of the packages have builds that were not taken. */
  hasOtherBuilds?: boolean;
  /** The imports that have code. Others have only types, or nothing. */
  specifiers: string[];
  types: PackageTypes;
  /** The imports whose types were left out for their size, and the limit in words. */
  overLimit?: { specifiers: string[]; limit: string };
  /** For each of the extension's own dependencies that uses `eval` or WebAssembly, a file that does. */
  makesCode?: Record<string, string>;
}

export interface BundlerApi {
  /** `code` crosses as UTF-8: one wide character would double the size of a string. */
  bundle(
    request: BundleRequest,
  ): Promise<({ ok: true; code: Uint8Array } & Omit<Bundled, "code">) | { ok: false; message: string }>;
}

export function splitSpecifier(specifier: string): { name: string; subpath: string } {
  const [, name = specifier, rest = ""] = /^((?:@[^/]+\/)?[^/]+)(.*)$/.exec(specifier) ?? [];
  return { name, subpath: `.${rest}` };
}

export const nameOf = (id: string): string => id.slice(0, id.lastIndexOf("@"));
export const versionOf = (id: string): string => id.slice(id.lastIndexOf("@") + 1);
export const typesNameOf = (name: string): string => `@types/${name.replace(/^@/, "").replace("/", "__")}`;

/** The quoted names after `from`, `import` and `require`. One in a comment is found too, which does no harm. */
export function importsIn(text: string): string[] {
  return [
    ...new Set(
      Array.from(
        text.matchAll(/\b(?:from|import|require)\s{0,20}\(?\s{0,20}["']([^"'\s]{1,300})["']/g),
        ([, name]) => name!,
      ),
    ),
  ];
}

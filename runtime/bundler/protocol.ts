// What the host and the bundler's isolate say to each other.

/** Resolved dependencies. A package's id is "name@version", and each names the ids that its own imports mean. */
export interface Lock {
  /** What was asked for: a range or a tag, by name. */
  requested: Record<string, string>;
  root: Record<string, string>;
  packages: Record<string, { integrity: string; dependencies: Record<string, string> }>;
}

export interface BundleRequest {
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
  /** CommonJS, whose exports map each of `specifiers` to a function that loads it. */
  code: string;
  specifiers: string[];
  builtins: string[];
  types: PackageTypes;
}

export interface BundlerApi {
  bundle(request: BundleRequest): Promise<({ ok: true } & Bundled) | { ok: false; message: string }>;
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

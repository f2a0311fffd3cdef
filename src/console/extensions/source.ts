// A version's files, as the console reads them.
import type { Client, Output } from "../../client/index.ts";
import { linkTo } from "../state/address.ts";
import { type Loaded, useLoad } from "../state/server.ts";

export type Files = Record<string, string>;
export type Version = Output<"extensions.version">["extension"];

/** Packages that were sent beside the files are written into package.json, so that all which a deploy sends is in sight. */
export function filesOf({ files, lock }: Pick<Version, "files" | "lock">): Files {
  const manifest = JSON.parse(files["package.json"] ?? "{}") as { dependencies?: Files; devDependencies?: Files };
  const listed = { ...manifest.devDependencies, ...manifest.dependencies };
  const beside = Object.entries(lock?.requested ?? {}).filter(([name, range]) => listed[name] !== range);
  if (beside.length === 0) return files;
  const dependencies = { ...manifest.dependencies, ...Object.fromEntries(beside) };
  return { ...files, "package.json": `${JSON.stringify({ ...manifest, dependencies }, null, 2)}\n` };
}

export function areSame(a: Files, b: Files): boolean {
  return Object.keys(a).length === Object.keys(b).length && Object.keys(a).every((name) => a[name] === b[name]);
}

export async function filesOfVersion(client: Client, name: string, version: number): Promise<Files> {
  return version > 0 ? filesOf((await client.extensions.version({ name, version })).extension) : {};
}

/** By its digest too, since a session that was deleted and made again counts its versions anew. */
export function useVersion(name: string, live?: { version: number; digest: string }): Loaded<Version> {
  const load = async (client: Client): Promise<Version> =>
    (await client.extensions.version({ name, version: live!.version })).extension;
  return useLoad(["version", name, live?.version, live?.digest], load, {
    fresh: "fixed",
    keepsPrevious: true,
    isOff: !live,
  });
}

/** What a deploy came to: its approval, or the extension. */
export function linkToDeployed(session: string, answer: Output<"extensions.deploy">): string {
  return "approval" in answer
    ? linkTo(session, "approvals", answer.approval.id)
    : linkTo(session, "extensions", answer.extension.name);
}

import { packTar } from "modern-tar";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { gzipSync } from "node:zlib";
import { expect } from "vitest";
import { keptServer } from "./kept.ts";
import { KEPT, startMock } from "./mock.ts";

/** An npm registry on loopback. It may want an `authorization`, and redirect tarballs to the URL `tarballsAt`. */
export async function startRegistry({ authorization, tarballsAt, port }: any = {}) {
  const [listings, tarballs] = [new Map(), new Map()];
  const state = { down: false };
  const mock = await startMock(({ url, headers }, response) => {
    const name = decodeURIComponent(url.slice(1));
    if (state.down) return response.writeHead(503).end();
    if (authorization && headers.authorization !== authorization) return response.writeHead(401).end();
    if (tarballsAt && tarballs.has(name)) return response.writeHead(302, { location: tarballsAt + url }).end();
    return tarballs.has(name)
      ? response.end(tarballs.get(name))
      : (listings.get(name) ?? response.writeHead(404).end());
  }, port);
  /** `id` is name@version. A file's name is put under package/, as npm does. */
  const publish = async (id, files, manifest: any = {}, dist = {}) => {
    const [, name, version] = /^(.+)@(.+)$/.exec(id);
    const entries = Object.entries({ "package.json": JSON.stringify({ name, version, ...manifest }), ...files });
    const tarball = gzipSync(
      await packTar(
        entries.map(([path, text]: any) => ({
          header: { name: `package/${path}`, size: Buffer.byteLength(text) },
          body: text,
        })),
      ),
    );
    tarballs.set(`${id}.tgz`, tarball);
    const integrity = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;
    const versions = {
      ...listings.get(name)?.versions,
      [version]: { ...manifest, dist: { tarball: `${mock.url}/${id}.tgz`, integrity, ...dist } },
    };
    listings.set(name, { "dist-tags": { latest: version }, versions });
  };
  /** Publishes a real package from node_modules, with those that it depends on. */
  const publishInstalled = async (name, parent = ".") => {
    const cwd = [`${parent}/node_modules/${name}`, `node_modules/${name}`].find((folder) => fs.existsSync(folder));
    const manifest = JSON.parse(fs.readFileSync(`${cwd}/package.json`, "utf8"));
    if (tarballs.has(`${name}@${manifest.version}.tgz`)) return;
    const paths = fs.globSync(["**/*.{js,mjs,cjs,json}", "**/*.d.{ts,mts,cts}"], { cwd, exclude: ["node_modules"] });
    const files = Object.fromEntries(paths.map((path) => [path, fs.readFileSync(`${cwd}/${path}`, "utf8")]));
    await publish(`${name}@${manifest.version}`, files, manifest);
    for (const dependency of Object.keys(manifest.dependencies ?? {})) await publishInstalled(dependency, cwd);
  };
  return { ...mock, publish, publishInstalled, tarballs, state, env: { WHITTLE_NPM_REGISTRY: mock.url } };
}

/** A session on a server with such a registry. */
export async function withRegistry(env = {}) {
  const registry = await startRegistry({ port: KEPT });
  const { api, server } = await keptServer({ ...registry.env, ...env });
  /** Deploys `source` under the package's name. */
  const deploy = async (
    name,
    files,
    manifest = {},
    source = `import it from "${name}"; export const f = () => it;`,
  ) => {
    await registry.publish(`${name}@1.0.0`, files, manifest);
    return api.post("/extensions", { name, source, dependencies: { [name]: "1" } });
  };
  const valueOf = async (name, files, manifest?, source?) => {
    const answer = await deploy(name, files, manifest, source);
    expect(answer.status, answer.text).toBe(201);
    return api.result(`${name}_f`);
  };
  return { ...registry, api, server, deploy, valueOf };
}

import { packTar } from "modern-tar";
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { startMock } from "./mock.ts";

/** An npm registry on loopback. */
export async function startRegistry() {
  const [listings, tarballs] = [new Map(), new Map()];
  const state = { down: false };
  const mock = await startMock(({ url }, response) => {
    const name = decodeURIComponent(url.slice(1));
    if (state.down) return response.writeHead(503).end();
    return tarballs.has(name)
      ? response.end(tarballs.get(name))
      : (listings.get(name) ?? response.writeHead(404).end());
  });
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
  return { ...mock, publish, state, env: { WHITTLE_NPM_REGISTRY: mock.url } };
}

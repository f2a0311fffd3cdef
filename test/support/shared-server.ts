import fs from "node:fs";
import { buildWith } from "./embedded-build.ts";
import { startServer } from "./server.ts";

// Most tests share one server, each in a session of its own.
export default async function setup(project) {
  const [server, faulty] = await Promise.all([startServer(), buildWith("test/support/faulty-worker.ts")]);
  project.provide("url", server.url);
  project.provide("faulty", faulty);
  return async () => {
    await server.dispose();
    fs.rmSync(faulty, { recursive: true });
    if (server.log()) throw new Error(`The shared server logged errors:\n${server.log()}`);
  };
}

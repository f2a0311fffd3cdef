import { startServer } from "./server.ts";

// Most tests share one server, each in a session of its own.
export default async function setup(project) {
  const server = await startServer();
  project.provide("url", server.url);
  return async () => {
    await server.dispose();
    if (server.log()) throw new Error(`The shared server logged errors:\n${server.log()}`);
  };
}

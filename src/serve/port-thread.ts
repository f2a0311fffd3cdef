// The thread of port.ts. It listens, and then stands still, so that it accepts no connection itself. While it is told to
// refuse, it runs, and answers every request with 503.
import http from "node:http";
import type net from "node:net";
import { parentPort, workerData } from "node:worker_threads";

const { port, host, isRefusing } = workerData as { port: number; host: string; isRefusing: Int32Array };

const REFUSAL = JSON.stringify({
  error: {
    code: "unavailable",
    message: "This node is out of its cluster, and nothing was done. Try again, or try another node.",
    details: { retryAfter: 1, takeover: true },
  },
});
const HEADERS = {
  "content-type": "application/json",
  "retry-after": "1",
  "access-control-allow-origin": "*",
  connection: "close",
};

const server = http.createServer((_, response) => response.writeHead(503, HEADERS).end(REFUSAL));

function standStill(): void {
  server.closeAllConnections();
  Atomics.wait(isRefusing, 0, 0);
}

parentPort!.on("message", () => {
  parentPort!.postMessage("standing still");
  standStill();
});
server.listen({ port, host, backlog: 4096 }, () => {
  const { fd } = (server as unknown as { _handle: { fd: number } })._handle;
  parentPort!.postMessage({ fd, port: (server.address() as net.AddressInfo).port });
  standStill();
});

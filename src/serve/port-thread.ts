// The thread of port.ts. It listens, and then stands still, so that it accepts no connection itself.
import net from "node:net";
import { parentPort, workerData } from "node:worker_threads";

const { port, host } = workerData as { port: number; host: string };
const server = net.createServer();
server.listen({ port, host, backlog: 4096 }, () => {
  const { fd } = (server as unknown as { _handle: { fd: number } })._handle;
  parentPort!.postMessage({ fd, port: (server.address() as net.AddressInfo).port });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
});

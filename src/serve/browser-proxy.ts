// The only way out of one browser context. Every request passes through it, subresources and redirects included.
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { pipeline } from "node:stream/promises";
import { isLoopback, isPublicAddress, portOf, refusalOf } from "../../capabilities/hosts.ts";

const MAX_REFUSALS = 20;

export class BrowserProxy {
  readonly refusals = new Set<string>();
  readonly #sockets = new Set<net.Socket>();
  readonly #server = http.createServer();

  constructor(
    public hosts: string[],
    private readonly ownPort: number,
  ) {}

  async listen(): Promise<number> {
    this.#server.on("connection", (socket) => this.#own(socket));
    this.#server.on("request", (request, response) => {
      this.#connect(request.url ?? "")
        .then(({ socket, url }) => {
          const { "proxy-connection": _, ...headers } = request.headers;
          const options = {
            method: request.method,
            path: url.pathname + url.search,
            headers: { ...headers, connection: "close" },
            createConnection: () => socket,
          };
          const upstream = http.request(options);
          once(upstream, "response")
            .then(([answer]: http.IncomingMessage[]) =>
              pipeline(answer!, response.writeHead(answer!.statusCode ?? 502, answer!.rawHeaders)),
            )
            .catch(() => response.destroy());
          request.pipe(upstream.on("error", () => response.destroy()));
        })
        .catch(() => response.destroy());
    });
    this.#server.on("connect", (request, client, head) => {
      this.#connect(`https://${request.url}`)
        .then(({ socket }) => {
          client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
          socket.write(head);
          socket.pipe(client).pipe(socket);
        })
        .catch(() => client.destroy());
    });
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return (this.#server.address() as net.AddressInfo).port;
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #own(socket: net.Socket): net.Socket {
    this.#sockets.add(socket);
    return socket.on("error", () => socket.destroy()).on("close", () => this.#sockets.delete(socket));
  }

  #refuse(reason: string): Error {
    if (this.refusals.size < MAX_REFUSALS) this.refusals.add(reason);
    return new Error(reason);
  }

  /** Connects to the address that was checked, so a name cannot resolve to another in between. */
  async #connect(target: string): Promise<{ socket: net.Socket; url: URL }> {
    const url = new URL(target);
    const refusal = refusalOf(this.hosts, url, { ownPort: this.ownPort });
    if (refusal) throw this.#refuse(refusal);
    let host = url.hostname.replace(/^\[|\]$|\.$/g, "");
    if (!isLoopback(url)) {
      const addresses = (await lookup(host, { all: true, order: "ipv4first" })).map(({ address }) => address);
      host = addresses.find(isPublicAddress) ?? "";
      if (!host) throw this.#refuse(`${url.hostname} has only private addresses, which the browser never reaches.`);
    }
    const socket = this.#own(net.connect(portOf(url), host));
    await once(socket, "connect");
    return { socket, url };
  }
}

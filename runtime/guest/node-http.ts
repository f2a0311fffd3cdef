// The runtime's `node:http` sends with the guest's `fetch`. This adds what HTTP clients rely on and it leaves out.
import type { EventEmitter } from "node:events";
import type * as Http from "node:http";
import { lendSite } from "./fetch.ts";

type Send = (...args: unknown[]) => Http.ClientRequest;

/** Some clients write nothing until they have been given a connected socket. */
function socketFor(request: Http.ClientRequest, Emitter: typeof EventEmitter): object {
  const socket = new Emitter();
  const ignore = (): object => socket;
  const settings = "setTimeout setKeepAlive setNoDelay ref unref".split(" ").map((name) => [name, ignore]);
  const destroy = (error?: Error): unknown => request.destroy(error);
  return Object.assign(socket, Object.fromEntries(settings) as object, { connecting: false, writable: true, destroy });
}

function complete(response: Http.IncomingMessage, req: Http.ClientRequest): void {
  const { headers } = response;
  const cookies: unknown = headers["set-cookie"];
  // The runtime joins them with commas, as a date in one has too.
  if (typeof cookies === "string") headers["set-cookie"] = cookies.split(/, (?=[^\s=;,]+=)/);
  const rawHeaders = Object.entries(headers).flatMap(([name, values]) =>
    [values].flat().flatMap((each) => [name, each]),
  );
  Object.assign(response, { rawHeaders, req });
}

/** The runtime refuses settings for a socket, and fails on a header that is a list unless some header is named unique. */
function withUsableOptions(args: unknown[]): unknown[] {
  const url = typeof args[0] === "string" || args[0] instanceof URL ? [args[0]] : [];
  const given = args.slice(url.length).find((each) => typeof each === "object");
  const options = { uniqueHeaders: ["host"], ...given, lookup: undefined, maxHeaderSize: undefined };
  return [...url, options, args.find((each) => typeof each === "function")];
}

export function completeHttp(http: typeof Http, Emitter: typeof EventEmitter): object {
  const request: Send = (...args) => {
    const sent = (http.request as Send)(...withUsableOptions(args));
    // The runtime's own listener calls `fetch`, with none of the author's code on the stack.
    const site = new Error();
    sent.prependOnceListener("finish", () => lendSite(site));
    sent.once("finish", () => lendSite(undefined));
    sent.prependOnceListener("response", (response) => complete(response, sent));
    queueMicrotask(() => sent.destroyed || sent.emit("socket", socketFor(sent, Emitter)));
    return sent;
  };
  const get: Send = (...args) => request(...args).end();
  return { ...http, request, get };
}

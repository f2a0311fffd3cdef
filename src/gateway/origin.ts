// MCP has a server check which page a browser's request comes from, against DNS rebinding.
import { WhittleError } from "../contract/errors.ts";
import type { Settings } from "../session/settings.ts";

const isLoopback = ({ hostname }: URL): boolean => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

/** A rebound page has the server's own `Host`, but cannot have its certificate. */
function isOwn(origin: URL, server: URL): boolean {
  return (isLoopback(origin) && isLoopback(server)) || (origin.protocol === "https:" && origin.host === server.host);
}

export function checkOrigin({ publicUrl, mcpOrigins }: Settings, request: Request): void {
  const sent = request.headers.get("origin");
  if (sent === null || mcpOrigins.includes("*")) return;
  const origin = URL.parse(sent);
  const isListed = (url: string): boolean => {
    const listed = URL.parse(url);
    return listed?.protocol === origin?.protocol && listed?.host === origin?.host;
  };
  if (origin && (isOwn(origin, new URL(request.url)) || [publicUrl ?? "", ...mcpOrigins].some(isListed))) return;
  throw new WhittleError(
    "forbidden",
    `A page at ${JSON.stringify(sent.slice(0, 200))} may not use MCP here. To let it, add that origin to WHITTLE_MCP_ORIGINS.`,
  );
}

// What the admin decides of an API's requests: where they go, and which secrets they carry.
import { portOf } from "../../../capabilities/hosts.ts";
import { secretPlaceholder } from "../../../runtime/guest/protocol.ts";
import type { ApiOperation, Placement } from "../../../runtime/openapi/protocol.ts";
import { namesOf, usesInHead } from "../../credentials/placeholders.ts";
import type { Secret } from "../../credentials/secret.ts";
import type { ApiTarget } from "../tool.ts";
import { formOf } from "./spelling.ts";

export interface Head {
  url: URL;
  headers: Record<string, string>;
}

/** The host pattern that gives just this URL's host. */
export function hostOf(url: URL): string {
  return `${url.hostname}:${portOf(url)}`;
}

export function preferenceOf(secret: Secret | undefined): Placement["in"] | undefined {
  if (secret?.type !== "value") return secret && "bearer";
  if (!secret.in.includes("header")) return "query";
  return secret.value.includes(":") ? "basic" : undefined;
}

function placementAmong(offered: Placement[], prefers: ApiTarget["prefers"]): Placement | undefined {
  // Basic is the one that a lone key fits worst.
  const chosen =
    offered.find((each) => each.in === prefers) ?? offered.find((each) => each.in !== "basic") ?? offered[0];
  // Documents that were converted from Swagger 2 have no other way to say "bearer".
  const isBearer = prefers === "bearer" && chosen?.in === "header" && /^authorization$/i.test(chosen.name);
  return isBearer ? { in: "bearer" } : chosen;
}

/** The base URL and the headers of an operation's requests, with placeholders for their secrets. */
export function headOf(api: ApiTarget, { server, placements }: Pick<ApiOperation, "server" | "placements">): Head {
  const { baseUrl, isBaseGiven, secret, prefers } = api;
  const url = (server && !isBaseGiven && URL.parse(server, baseUrl)) || new URL(baseUrl);
  const head = { url, headers: api.headers };
  // A secret that the admin has given a place goes nowhere else.
  if (!secret || namesOf(usesInHead(head)).includes(secret)) return head;
  const placeholder = secretPlaceholder(secret);
  const withHeader = (name: string, value: string): Head => ({
    url,
    headers: { [name.toLowerCase()]: value, ...api.headers },
  });
  const placement = placementAmong(placements, prefers);
  switch (placement?.in) {
    case undefined:
      return head;
    case "bearer":
      return withHeader("authorization", `Bearer ${placeholder}`);
    case "basic":
      return withHeader("authorization", `Basic ${btoa(placeholder)}`);
    case "header":
      return withHeader(placement.name, placeholder);
    case "cookie":
      return withHeader("cookie", `${placement.name}=${placeholder}`);
    case "query":
      url.search = [url.search.slice(1), formOf([[placement.name, placeholder]])].filter(Boolean).join("&");
      return head;
  }
}

import type { Client } from "./index.ts";

/** What in the session names a secret, in words. For the admin, before it is deleted. */
export async function dependentsOf(client: Client, secret: string): Promise<string[]> {
  const found: string[] = [];
  for await (const { name, capabilities } of client.all("extensions.list"))
    if (capabilities.secrets?.includes(secret)) found.push(`the extension ${name}`);
  for await (const { name, secret: own, baseUrl, headers } of client.all("apis.list"))
    if (own === secret || JSON.stringify([baseUrl, headers]).includes(`{{secret:${secret}}}`))
      found.push(`the API ${name}`);
  for await (const { name, secrets } of client.all("mcpServers.list"))
    if (secrets?.includes(secret)) found.push(`the MCP server ${name}`);
  for await (const { name, verify } of client.all("triggers.list"))
    if (verify.secretName === secret) found.push(`the trigger ${name}`);
  return found;
}

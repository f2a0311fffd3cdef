import type { Command } from "commander";
import { createInterface } from "node:readline/promises";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote, wholeNumber } from "../command.ts";
import { readText } from "../files.ts";
import { table } from "../output.ts";

/** Never from an argument, where the shell's history and the process list would have it. */
async function readSecret(): Promise<string> {
  if (!process.stdin.isTTY) return readText("-");
  process.stderr.write("Value (not shown): ");
  const unechoed = createInterface({ input: process.stdin, terminal: true });
  return unechoed.question("").finally(() => (unechoed.close(), process.stderr.write("\n")));
}

function addSecrets(program: Command): void {
  const secret = group(
    program,
    "secret",
    "Set secrets, which can never be read back",
    "whittle secret set GITHUB_TOKEN --hosts api.github.com",
  );
  remote(
    secret,
    { usage: "list", description: "List the names and hosts", example: "whittle secret list", isDefault: true },
    async (client) => {
      const secrets = await everything(client, "secrets.list");
      return {
        value: { secrets },
        text: table(
          ["NAME", "HOSTS", "SET"],
          secrets.map(({ name, hosts, updatedAt }) => [name, hosts.join(", "), updatedAt]),
          "There are no secrets.",
        ),
      };
    },
  );
  remote<{ hosts?: string }>(
    secret,
    {
      usage: "set <name>",
      description: "Set a secret from standard input",
      example: "whittle secret set GITHUB_TOKEN --hosts api.github.com < token.txt",
      options: [["--hosts <hosts>", "where it may be sent, with commas between"]],
    },
    async (client, [name = ""], { hosts }) => {
      if (!hosts) throw new Problem("Say where it may be sent, as in --hosts api.github.com.");
      await client.secrets.set({ name, value: await readSecret(), hosts: hosts.split(/[,\s]+/).filter(Boolean) });
      return { value: { set: name }, text: `Set ${name}.` };
    },
  );
  remote(
    secret,
    { usage: "rm <name>", description: "Delete a secret", example: "whittle secret rm GITHUB_TOKEN" },
    async (client, [name = ""]) => {
      await client.secrets.delete({ name });
      return { value: { deleted: name }, text: `Deleted ${name}.` };
    },
  );
}

function addTokens(program: Command): void {
  const token = group(program, "token", "Mint and revoke tokens", "whittle token create agent");
  remote(
    token,
    { usage: "list", description: "List the tokens that work", example: "whittle token list", isDefault: true },
    async (client) => {
      const tokens = await everything(client, "tokens.list");
      return {
        value: { tokens },
        text: table(
          ["ID", "ROLE", "SUBJECT", "EXPIRES"],
          tokens.map(({ id, role, subject, expiresAt }) => [id, role, subject, expiresAt]),
          "There are no tokens.",
        ),
      };
    },
  );
  remote<{ subject?: string; ttl?: number }>(
    token,
    {
      usage: "create <role>",
      description: "Print a new token: agent, approver or auditor",
      example: "whittle token create approver --subject on-call",
      options: [
        ["--subject <name>", "its name in the audit log"],
        ["--ttl <seconds>", "how long it works; 30 days by default", wholeNumber],
      ],
    },
    async (client, [role], { subject, ttl }) => {
      const value = await client.tokens.create({ role: role as "agent", subject, ttlSeconds: ttl });
      return { value, text: value.token };
    },
  );
  remote(
    token,
    {
      usage: "revoke <id>",
      description: "Revoke a token, and cancel what it was waiting for",
      example: "whittle token revoke tok_1a2b",
    },
    async (client, [id = ""]) => {
      await client.tokens.revoke({ id });
      return { value: { revoked: id }, text: `Revoked ${id}.` };
    },
  );
}

export function addAuthority(program: Command): void {
  for (const add of [addSecrets, addTokens]) add(program);
}

import type { Command } from "commander";
import { everything, group, remote, wholeNumber } from "../command.ts";
import { table } from "../output.ts";

export function addTokens(program: Command): void {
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

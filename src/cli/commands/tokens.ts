import type { Command } from "commander";
import { Problem } from "../../serve/problem.ts";
import { everything, group, listIn, remote, wholeNumber } from "../command.ts";
import { table } from "../output.ts";

export function addTokens(program: Command): void {
  const token = group(program, "token", "Mint and revoke tokens", "whittle token create agent");
  remote<{ account?: boolean }>(
    token,
    {
      usage: "list",
      description: "List the tokens that work",
      example: "whittle token list",
      options: [["--account", "those for many sessions, and people's sign-ins"]],
      isDefault: true,
    },
    async (client, _, { account }) => {
      const tokens = await everything(client, account ? "accountTokens.list" : "tokens.list");
      const rows = tokens.map((each) => {
        const scope = "sessions" in each ? each.sessions : each.tools;
        return [each.id, each.role, each.subject, each.expiresAt, scope?.join(",")];
      });
      return {
        value: { tokens },
        text: table(["ID", "ROLE", "SUBJECT", "EXPIRES", "FOR"], rows, "There are no tokens."),
      };
    },
  );
  remote<{ subject?: string; ttl?: number; tools?: string[]; sessions?: string[] }>(
    token,
    {
      usage: "create <role>",
      description: "Print a new token: agent, approver, auditor or caller",
      example: "whittle token create approver --subject on-call --sessions 'cust-*'",
      options: [
        ["--subject <name>", "its name in the audit log"],
        ["--ttl <seconds>", "how long it works; 30 days by default", wholeNumber],
        ["--tools <patterns>", "for a caller, the tools that it may call", listIn],
        ["--sessions <patterns>", "for an approver or auditor of many sessions, which", listIn],
      ],
    },
    async (client, [role], { subject, ttl: ttlSeconds, tools, sessions }) => {
      if (sessions && (tools || !subject))
        throw new Problem("A token for many sessions needs --subject, and has no --tools.");
      const value = await (sessions
        ? client.accountTokens.create({ role: role as "approver", subject: subject!, ttlSeconds, sessions })
        : client.tokens.create({ role: role as "agent", subject, ttlSeconds, tools }));
      return { value, text: value.token };
    },
  );
  remote<{ account?: boolean }>(
    token,
    {
      usage: "revoke <id>",
      description: "Revoke a token, and cancel what it was waiting for",
      example: "whittle token revoke tok_1a2b",
      options: [["--account", "it is one for many sessions, or a sign-in"]],
    },
    async (client, [id = ""], { account }) => {
      await (account ? client.accountTokens : client.tokens).revoke({ id });
      return { value: { revoked: id }, text: `Revoked ${id}.` };
    },
  );
}

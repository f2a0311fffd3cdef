import type { Command } from "commander";
import type { Sent } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, group, remote, wholeNumber } from "../command.ts";
import { parseJson, readArgument, readJson, readText } from "../files.ts";
import { jsonText, oneLine, table } from "../output.ts";

type Question = Sent<"policy.explain">;

/** JSON, a file or standard input. What `policy get --json` printed is taken too. */
async function readPolicy(given: string): Promise<Sent<"policy.set">> {
  const json = /^\s*[{@]/.test(given) ? await readJson(given, "The policy") : parseJson(await readText(given), given);
  const sent = Object(json) as Sent<"policy.set"> & { policy?: object };
  return sent.policy ?? sent;
}

async function questionFrom([what = "", second, third]: string[], headersJson: string | undefined): Promise<Question> {
  const isUrl = (text = ""): boolean => /^https?:\/\//i.test(text);
  if (!isUrl(what) && !isUrl(second)) {
    if (!what.includes(".")) throw new Problem("Give a call, as in tools.pay_refund, or a method and a whole URL.");
    return { call: what, args: second === undefined ? {} : await readJson(second, "The arguments") };
  }
  const [method, url, given] = isUrl(what)
    ? [second === undefined ? "GET" : "POST", what, second]
    : [what, second, third];
  const body = given && (await readArgument(given));
  const own = headersJson === undefined ? {} : ((await readJson(headersJson, "--headers")) as Record<string, string>);
  const isLabelled = body === undefined || Object.keys(own).some((name) => name.toLowerCase() === "content-type");
  const type = /^\s*[[{]/.test(body ?? "") ? "application/json" : "application/x-www-form-urlencoded";
  return { request: { method, url, body, headers: isLabelled ? own : { ...own, "content-type": type } } };
}

export function addPolicy(program: Command): void {
  const policy = group(
    program,
    "policy",
    "Show, set or try the session's rules",
    "whittle policy\n  whittle policy set policy.json",
  );
  remote(
    policy,
    { usage: "get", description: "Print the policy", example: "whittle policy get > policy.json", isDefault: true },
    async (client) => {
      const value = await client.policy.get();
      if (value.template) console.error(`whittle: the template ${value.template.name} has a policy above this one.`);
      return { value, text: jsonText(value.policy, 2) };
    },
  );
  remote<{ expectedVersion?: number }>(
    policy,
    {
      usage: "set <policy>",
      description: "Replace the fields given, as JSON, a file or -",
      example: `whittle policy set '{"requests": [{"host": "*", "methods": ["POST"], "action": "ask"}]}'`,
      options: [["--expected-version <n>", "refuse unless the policy is at this version", wholeNumber]],
    },
    async (client, [given = ""], { expectedVersion }) => {
      const value = await client.policy.set({ expectedVersion, ...(await readPolicy(given)) });
      return { value, text: jsonText(value.policy, 2) };
    },
  );
  remote<{ headers?: string; extension?: string; role?: "agent"; subject?: string; policy?: string }>(
    policy,
    {
      usage: "explain <what...>",
      description: "Say what the policy would do with a call or a request. Nothing runs",
      example: `whittle policy explain tools.pay_refund '{"amount": 80}'\nwhittle policy explain POST https://api.pay.example/v1/refunds '{"amount": 80}'`,
      options: [
        ["--headers <json>", "the request's headers"],
        ["--extension <name>", "the extension that would make it"],
        ["--role <role>", "who would ask: agent or admin"],
        ["--subject <name>", "their name"],
        ["--policy <policy>", "try this policy, as JSON or a file, without saving it"],
      ],
    },
    async (client, args, { headers, extension, role, subject, policy: draft }) => {
      const value = await client.policy.explain({
        ...(await questionFrom(args, headers)),
        extension,
        caller: (role ?? subject) === undefined ? undefined : { role: role ?? "agent", subject },
        policy: draft === undefined ? undefined : await readPolicy(draft),
      });
      return { value, text: oneLine(`${value.action}: ${value.reason}`) };
    },
  );
  remote(
    policy,
    {
      usage: "remembered",
      description: "List what approvers chose to stop asking about",
      example: "whittle policy remembered",
    },
    async (client) => {
      const remembered = await everything(client, "policy.remembered");
      const rows = remembered.map(({ id, call, request, when, extension, approvedBy }) => [
        id,
        request ?? call,
        when ?? "always",
        extension,
        approvedBy.map(({ subject }) => subject).join(", "),
      ]);
      return {
        value: { remembered },
        text: table(["ID", "WHAT", "WHEN", "EXTENSION", "BY"], rows, "Nothing is remembered."),
      };
    },
  );
  remote(
    policy,
    {
      usage: "forget <id>",
      description: "Ask about a remembered call again",
      example: "whittle policy forget rem_1a2b",
    },
    async (client, [id = ""]) => {
      await client.policy.forget({ id });
      return { value: { forgotten: id }, text: oneLine(`Forgot ${id}.`) };
    },
  );
}

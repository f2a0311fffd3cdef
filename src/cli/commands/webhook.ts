import type { Command } from "commander";
import { group, listIn, remote } from "../command.ts";
import { readSecretFile } from "../files.ts";
import { oneLine } from "../output.ts";

export function addWebhook(program: Command): void {
  const example = "whittle webhook set https://hooks.example.com/whittle";
  const webhook = group(program, "webhook", "Tell a URL of approvals, results and failures", example);
  remote(
    webhook,
    {
      usage: "show",
      description: "Print its URL, and its events if they are not the usual",
      example: "whittle webhook show",
      isDefault: true,
    },
    async (client) => {
      const value = await client.webhook.get();
      return { value, text: [oneLine(value.url ?? "There is no webhook."), ...(value.events ?? [])].join("\n") };
    },
  );
  remote<{ secret?: string; events?: string }>(
    webhook,
    {
      usage: "set <url>",
      description: "Set it, and print the secret that signs its messages",
      example,
      options: [
        ["--secret <file>", "a file with a secret of your own, or - for standard input"],
        ["--events <types>", 'as in "approval.*,fiber.failed"; else they are kept, and at first approval.requested'],
      ],
    },
    async (client, [url = ""], { secret, events }) => {
      const value = await client.webhook.set({
        url,
        events: events === undefined ? (await client.webhook.get()).events : listIn(events),
        secret: secret && (await readSecretFile(secret, "The secret")).trim(),
      });
      return { value, text: oneLine(value.secret) };
    },
  );
  remote(
    webhook,
    { usage: "delete", description: "Remove it, and the messages that wait for it", example: "whittle webhook delete" },
    async (client) => {
      await client.webhook.delete();
      return { value: { url: null }, text: "Deleted the webhook." };
    },
  ).alias("rm");
}

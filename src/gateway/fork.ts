import { WhittleError } from "../contract/errors.ts";
import type { Input, Output } from "../contract/operations.ts";
import { SessionLink } from "../session/link.ts";

/** Branches in place, or copies one branch into a new session, a page at a time, with the files that its messages name. */
export async function fork({ fromMessageId, target }: Input<"fork">, link: SessionLink): Promise<Output<"fork">> {
  if (target === undefined) {
    await link.call("messages.branch", { fromMessageId });
    return { session: link.session, leafId: fromMessageId };
  }
  // Only the admin may import. For anyone else this throws, and their own session logs the refusal.
  if (link.principal.caller.role !== "admin") await link.send("messages.import", {});
  if (target === link.session) throw new WhittleError("conflict", "To branch within this session, leave `target` out.");
  const copy = new SessionLink(link.env, link.principal, target);
  for (let after: string | undefined, first = true; first || after; first = false) {
    const { messages, next } = await link.call("messages.list", {
      leafId: fromMessageId,
      compacted: true,
      limit: 1000,
      after,
    });
    await copy.call("messages.import", { from: link.session, first, messages });
    for (const [, path] of JSON.stringify(messages).matchAll(/"ur[il]":"\/files(\/media\/[\w.]+)"/g)) {
      const content = await link.call("files.get", { path }).catch(() => undefined);
      if (content instanceof Uint8Array) await copy.call("files.put", { path, content });
    }
    after = next ?? undefined;
  }
  const [opening] = (await link.call("messages.list", { leafId: fromMessageId, limit: 1 })).messages;
  if (opening?.summary) await copy.call("messages.compact", { upToMessageId: opening.id, summary: opening.content });
  return { session: target, leafId: fromMessageId };
}

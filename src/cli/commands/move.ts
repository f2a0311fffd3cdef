import type { Command } from "commander";
import { cancelMove, type Client, createClient, moveSession, WhittleError } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { everything, type Flags, remote, type Reply } from "../command.ts";
import { givenKey, withScheme } from "../connect.ts";
import { plain } from "../output.ts";

interface MoveFlags {
  to?: string;
  toKey?: string;
  cancel?: boolean;
  force?: boolean;
}

/** A key that was found in a data folder goes to that folder's server alone. */
function destinationOf(flags: Flags<MoveFlags>): Client {
  const url = withScheme(flags.to ?? "").replace(/\/+$/, "");
  if (!url) throw new Problem("Say where it goes, with --to <url>.");
  if (!/^https?:\/\/[^?#@]+$/.test(url) || !URL.canParse(url))
    throw new Problem("--to takes the other installation's URL alone, such as https://whittle.example.com.");
  const key = (flags.toKey ?? process.env.WHITTLE_TO_KEY)?.trim() || givenKey(flags);
  if (!key) throw new Problem(`Give the admin key of ${url}, with --to-key or WHITTLE_TO_KEY.`);
  return createClient({ url, key });
}

/** Either end's refusal of a key would read the same. */
async function checkIsAdminOf(to: Client, session: string): Promise<void> {
  try {
    await to.in(session).move.status();
  } catch (error) {
    const { code } = error as WhittleError;
    const { url } = to.options;
    if (code === "not_found") throw new Problem(`${url} cannot take a session. Upgrade Whittle there.`);
    if (code !== "unauthorized" && code !== "forbidden") throw error;
    throw new WhittleError("unauthorized", `Give the admin key of ${url}, with --to-key or WHITTLE_TO_KEY.`);
  }
}

function unlessGone(error: WhittleError): void {
  if (error.details?.reached !== false) throw error;
}

function showProgress({ rows, of }: { rows: number; of: number }): void {
  if (process.stderr.isTTY) process.stderr.write(`\rCopied ${rows} of ${of} rows${rows === of ? "\r\x1b[K" : ""}`);
}

/** Adds to an error that the session is down, if it is or may be. */
async function withCure(error: unknown, source: Client): Promise<never> {
  if (!(error instanceof WhittleError)) throw error;
  const { status } = await source.move.status().catch(() => ({ status: undefined }));
  const mayBeStopped = status === undefined && error.code === "unavailable";
  if (status !== "leaving" && status !== "released" && !mayBeStopped) throw error;
  const state = mayBeStopped ? "may be stopped" : "is stopped";
  const cure = `Nothing is lost, and the session ${state}. Run this again to go on, or with --cancel to keep it where it was.`;
  throw new WhittleError(error.code, `${error.message}\n${cure}`, error.details);
}

async function move(from: Client, to: Client, session: string, force?: boolean): Promise<Reply> {
  const { url } = to.options;
  await checkIsAdminOf(to, session);
  await moveSession({ from, to, session, force, onProgress: showProgress }).catch((error: unknown) =>
    withCure(error, from.in(session)),
  );
  if ((await to.in(session).move.status()).status !== "here")
    return { value: { moved: session, to: url, triggers: [] }, text: plain(`What was left of ${session} is erased.`) };
  const triggers = (await everything(to.in(session), "triggers.list")).map(({ name, url }) => ({ name, url }));
  const lines = [
    `${session} now runs at ${url}.`,
    "Unless the two installations have the same WHITTLE_KEYS, its clients need new tokens from there.",
    ...triggers.map((trigger) => `The trigger ${trigger.name} is now at ${trigger.url}`),
  ];
  return { value: { moved: session, to: url, triggers }, text: plain(lines.join("\n")) };
}

async function cancel(from: Client, to: Client, session: string, force?: boolean): Promise<Reply> {
  if (force) await checkIsAdminOf(to, session).catch(unlessGone);
  const leftWith = await cancelMove({ from, to, session, force });
  const left = leftWith && ` What was copied to ${to.options.url} is still there: ${leftWith.message}`;
  return { value: { stayed: session, isCopyLeft: !!leftWith }, text: plain(`${session} goes on here.${left ?? ""}`) };
}

export function addMove(sessions: Command): void {
  remote<MoveFlags>(
    sessions,
    {
      usage: "move <name>",
      description: "Take a session, whole, to another installation. If it is interrupted, run it again",
      example: "WHITTLE_TO_KEY=... whittle sessions move cust-1042 --to https://whittle.example.com",
      options: [
        ["--to <url>", "the other installation"],
        ["--to-key <key>", "its admin key, or WHITTLE_TO_KEY; by default, that of --key"],
        ["--cancel", "undo a move that has not finished"],
        ["--force", "for a session that was released, whose destination no longer has it: see docs/moving.md"],
      ],
    },
    async (from, [name = ""], flags) => {
      const to = destinationOf(flags);
      return flags.cancel ? cancel(from, to, name, flags.force) : move(from, to, name, flags.force);
    },
  );
}

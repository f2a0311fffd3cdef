// Finds the server that a command is for.
import fs from "node:fs";
import path from "node:path";
import { type Client, createClient, WhittleError } from "../client/index.ts";
import { DataFolder, type Holder } from "../serve/data-folder.ts";
import { runningFolders } from "../serve/run-folder.ts";

export interface Connection {
  url?: string;
  key?: string;
  session?: string;
  data?: string;
}

/** The named data folder; else the nearest .whittle at or above here; else that of this user's one running server. */
export async function findData(named: string | undefined): Promise<{ data: DataFolder; holder?: Holder }> {
  const open = async (folder: string): Promise<{ data: DataFolder; holder?: Holder }> => {
    const data = new DataFolder(folder);
    return { data, holder: await data.holder() };
  };
  if (named) return open(named);
  for (let folder = process.cwd(); folder !== path.dirname(folder); folder = path.dirname(folder)) {
    if (fs.existsSync(path.join(folder, ".whittle/format"))) return open(path.join(folder, ".whittle"));
  }
  const running = (await Promise.all(runningFolders().map(open))).filter(({ holder }) => holder);
  if (running.length > 1)
    throw new WhittleError(
      "unavailable",
      `Several servers are running. Choose one with --data: ${running.map(({ data }) => data.path).join(", ")}`,
    );
  return running[0] ?? open(".whittle");
}

/** People leave it out. An empty text stays empty. */
export function withScheme(url: string): string {
  return url.trim().replace(/^(?!https?:\/\/|$)/, "http://");
}

export function givenKey(given: Connection): string | undefined {
  return (given.key ?? (process.env.WHITTLE_KEY || process.env.WHITTLE_ADMIN_KEY))?.trim();
}

export async function connect(given: Connection): Promise<Client> {
  const { env } = process;
  const session = given.session ?? (env.WHITTLE_SESSION || undefined);
  const url = withScheme(given.url ?? (given.data ? "" : env.WHITTLE_URL) ?? "");
  let key = givenKey(given);
  if (url && key) return createClient({ url, key, session });
  const { data, holder } = await findData(given.data);
  if (!url && !holder?.url)
    throw new WhittleError(
      "unavailable",
      `No server is running on ${data.path}. Start one with \`whittle serve\`, or name one with --url and --key.`,
    );
  // A folder's key goes to that folder's server and nowhere else.
  if (!url || url.replace(/\/$/, "").replace("localhost", "127.0.0.1") === holder?.url) key ??= data.read("admin-key");
  if (!key) throw new WhittleError("unauthorized", "Give the admin key or a token, with --key or WHITTLE_KEY.");
  return createClient({ url: url || holder!.url!, key, session });
}

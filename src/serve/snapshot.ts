// A copy of the data folder as it was at one moment. It is what a crash would leave, and opens in the same way.
import fs from "node:fs";
import path from "node:path";
import type { DataFolder, Holder } from "./data-folder.ts";
import { Problem } from "./problem.ts";
import { requestTo } from "./unix-request.ts";

/** Nothing may write meanwhile. Gives the copy's folder, which is the caller's to remove. */
export function takeSnapshot(data: DataFolder): string {
  const names = fs
    .readdirSync(data.path)
    .filter((name) => ["objects", "format", "keys.json", "admin-key", "incidents.json"].includes(name));
  const copy = fs.mkdtempSync(data.file(".snapshot-"));
  try {
    const options = {
      recursive: true,
      mode: fs.constants.COPYFILE_FICLONE,
      filter: (file: string) => !file.endsWith("-shm"),
    };
    for (const name of names) fs.cpSync(data.file(name), path.join(copy, name), options);
    return copy;
  } catch (error) {
    fs.rmSync(copy, { recursive: true, force: true });
    throw new Problem(`Could not copy ${data.path}, which needs as much room again: ${(error as Error).message}`);
  }
}

/** Has a running server's supervisor take one. */
export async function askForSnapshot({ socket }: Holder): Promise<string> {
  const { status, text } = await requestTo(socket, { method: "POST", path: "/snapshot" });
  if (status !== 200) throw new Problem(text);
  return text;
}

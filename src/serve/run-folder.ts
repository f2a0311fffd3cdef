// Each running server has a private folder for its sockets. It also says where the data folder is, for the CLI.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

/** A socket's path may be only about 100 bytes long. */
const parent = (): string => (os.tmpdir().length < 70 ? os.tmpdir() : "/tmp");

export function makeRunFolder(data: string): string {
  const run = fs.mkdtempSync(path.join(parent(), "whittle-"));
  fs.writeFileSync(path.join(run, "data"), path.resolve(data));
  return run;
}

/** The data folders of this user's servers. One may have stopped since. */
export function runningFolders(): string[] {
  const folders = fs.readdirSync(parent()).filter((name) => /^whittle-\w{6}$/.test(name));
  const named = folders.flatMap((name) => {
    try {
      const run = path.join(parent(), name);
      return fs.lstatSync(run).uid === process.getuid?.() ? fs.readFileSync(path.join(run, "data"), "utf8") : [];
    } catch {
      return [];
    }
  });
  return [...new Set(named)];
}

import type { Command } from "commander";
import fs from "node:fs";
import path from "node:path";
import * as tar from "tar";
import { Problem } from "../../serve/problem.ts";
import { askForSnapshot, takeSnapshot } from "../../serve/snapshot.ts";
import { local } from "../command.ts";
import { findData } from "../connect.ts";
import { plain } from "../output.ts";

export function addBackup(program: Command): void {
  local(
    program,
    {
      usage: "backup <file>",
      description: "Save a data folder, keys included, while its server runs or not",
      example: "whittle backup whittle.tar.gz",
      options: [["--data <folder>", "the data folder"]],
    },
    async ([file = ""], flags) => {
      const { data, holder } = await findData(flags.data);
      if (!data.read("format")) throw new Problem(`${data.path} is not a data folder. Name one with --data.`);
      if (data.cluster)
        throw new Problem(
          `${data.path} is a node's folder, and has only copies of some sessions. Back up ${data.cluster.bucket} instead: docs/cluster.md says how.`,
        );
      if (fs.existsSync(file)) throw new Problem(`${file} exists. Choose another name, or remove it.`);
      const partial = `${file}.partial`;
      const snapshot = holder ? await askForSnapshot(holder) : takeSnapshot(data);
      try {
        await tar.create(
          { file: partial, cwd: snapshot, gzip: true, portable: true, mode: 0o600 },
          fs.readdirSync(snapshot),
        );
        fs.renameSync(partial, file);
      } finally {
        for (const leftover of [snapshot, partial]) fs.rmSync(leftover, { recursive: true, force: true });
      }
      return {
        value: { file, bytes: fs.statSync(file).size },
        text: plain(`Saved ${data.path} as ${file}. It holds the keys, so keep it private.`),
      };
    },
  );
  local(
    program,
    {
      usage: "restore <file>",
      description: "Unpack a backup into a new data folder",
      example: "whittle restore whittle.tar.gz --data .whittle",
      options: [["--data <folder>", "where to; .whittle by default"]],
    },
    async ([file = ""], { data = ".whittle" }) => {
      const folder = path.resolve(data);
      if (fs.existsSync(folder) && fs.readdirSync(folder).length > 0)
        throw new Problem(`${folder} is not empty. Move it away, or choose another with --data.`);
      fs.mkdirSync(path.dirname(folder), { recursive: true });
      const partial = fs.mkdtempSync(`${folder}.partial-`);
      try {
        const filter = (_: string, entry: object): boolean =>
          "type" in entry && (entry.type === "File" || entry.type === "Directory");
        await tar
          .extract({ file, cwd: partial, strict: true, preserveOwner: false, filter })
          .catch(({ message }: Error) => {
            throw new Problem(`${file} cannot be read as a backup: ${message}`);
          });
        if (!["format", "objects"].every((name) => fs.existsSync(path.join(partial, name))))
          throw new Problem(`${file} is not a backup that \`whittle backup\` made.`);
        fs.renameSync(partial, folder);
      } finally {
        fs.rmSync(partial, { recursive: true, force: true });
      }
      return { value: { data: folder }, text: plain(`Restored. Start it with: whittle serve --data ${data}`) };
    },
  );
}

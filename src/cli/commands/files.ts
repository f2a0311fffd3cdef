import type { Command } from "commander";
import fs from "node:fs";
import path from "node:path";
import { normalizePath } from "../../../capabilities/paths.ts";
import type { Client, Output } from "../../client/index.ts";
import { Problem } from "../../serve/problem.ts";
import { group, remote } from "../command.ts";
import { readBytes } from "../files.ts";
import { oneLine, plain, table } from "../output.ts";

type Entries = Exclude<Output<"files.get">, Uint8Array>["entries"];

async function entriesOf(client: Client, folder: string): Promise<Entries> {
  const entries: Entries = [];
  for (let after: string | null | undefined; after !== null;) {
    const page = await client.files.get({ path: folder, after });
    if (page instanceof Uint8Array) throw new Problem(`${folder} is a file. Read it with \`whittle files get\`.`);
    entries.push(...page.entries);
    after = page.next;
  }
  return entries;
}

/** The server's cure is for a program. */
const reworded =
  (code: string, message: string) =>
  (error: Error): never => {
    throw error.message.startsWith(code) ? new Problem(message) : error;
  };

/** Arguments in the order of cp, or a forgotten one, must not empty a file. */
async function contentOf(to: string, file: string | undefined): Promise<Uint8Array> {
  const order = "The workspace's path comes first, as in `whittle files put /data/ sales.csv`.";
  if (to.endsWith("/") && (file ?? "-") === "-") throw new Problem(`Name the file to write, as in ${to}notes.txt.`);
  if (file && file !== "-" && fs.existsSync(to) && !fs.existsSync(file))
    throw new Problem(`There is no file ${file}. ${order}`);
  if (file) return readBytes(file);
  const piped = process.stdin.isTTY ? undefined : await readBytes("-");
  if (piped?.length) return piped;
  throw new Problem(
    `No file was named and nothing was piped in, so nothing was written. ${order} For an empty file, add "-".`,
  );
}

export function addFiles(program: Command): void {
  const files = group(program, "files", "Read and write the workspace", "whittle files put /data/ sales.csv");
  remote(
    files,
    { usage: "list [folder]", description: "List a folder", example: "whittle files list /data", isDefault: true },
    async (client, [folder = "/"]) => {
      const entries = await entriesOf(client, normalizePath(folder));
      const rows = entries.map((entry) => [entry.path, entry.type, entry.size, entry.modifiedAt]);
      return { value: { entries }, text: table(["PATH", "TYPE", "SIZE", "MODIFIED"], rows, "The folder is empty.") };
    },
  ).alias("ls");
  remote<{ output?: string }>(
    files,
    {
      usage: "get <path>",
      description: "Print a file, or save it",
      example: "whittle files get /out/report.pdf --output report.pdf",
      options: [["--output <file>", "where to save it"]],
    },
    async (client, [from = ""], { output, json }) => {
      const bytes = await client.files.get({ path: from });
      if (!(bytes instanceof Uint8Array)) throw new Problem(`${from} is a folder. See \`whittle files list\`.`);
      const value = { path: from, size: bytes.length };
      if (output !== undefined) {
        await fs.promises.writeFile(output, bytes).catch((error: Error) => {
          throw new Problem(`${output} cannot be written (${error.message}). Name a file in a folder that exists.`);
        });
        return { value: { ...value, output }, text: oneLine(`Saved ${bytes.length} bytes as ${output}.`) };
      }
      if (json) return { value: { ...value, base64: Buffer.from(bytes).toString("base64") } };
      process.stdout.write(process.stdout.isTTY ? plain(new TextDecoder().decode(bytes)) : bytes);
      return {};
    },
  );
  remote(
    files,
    {
      usage: "put <path> [file]",
      description: "Upload a file, or standard input. A path that ends in / takes the file's name",
      example: "whittle files put /data/ sales.csv\necho hello | whittle files put /notes/a.txt",
    },
    async (client, [given = "", file]) => {
      const content = await contentOf(given, file);
      const to = given.endsWith("/") ? given + path.basename(file!) : given;
      await client.files
        .put({ path: to, content })
        .catch(reworded("EISDIR", `${to} is a folder. To put the file in it, write ${to}/.`));
      return { value: { path: to, size: content.length }, text: oneLine(`Wrote ${content.length} bytes to ${to}.`) };
    },
  );
  remote<{ recursive?: boolean }>(
    files,
    {
      usage: "delete <path>",
      description: "Delete a file or an empty folder",
      example: "whittle files delete /out --recursive",
      options: [["--recursive", "a folder with all that is in it"]],
    },
    async (client, [target = ""], { recursive }) => {
      await client.files
        .delete({ path: target, recursive })
        .catch(reworded("ENOTEMPTY", `${target} is not empty. Add --recursive.`));
      return { value: { deleted: target }, text: oneLine(`Deleted ${target}.`) };
    },
  ).alias("rm");
}

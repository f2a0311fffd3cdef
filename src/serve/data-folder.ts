// The data folder: its format number, its keys, and the lock that keeps it to one server.
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { generateKeys, Keys, randomKey } from "../../capabilities/keys.ts";
import { Problem } from "./problem.ts";

export const FORMAT = 9;

/** server.json. `socket` answers for as long as that server lives, which a process id could not tell. */
export interface Holder {
  pid: number;
  socket: string;
  url?: string;
}

function answers(socket: string): Promise<boolean> {
  return new Promise((resolve) => {
    const connection = net.connect(socket, () => {
      connection.destroy();
      resolve(true);
    });
    connection.on("error", () => resolve(false));
  });
}

export class DataFolder {
  readonly path: string;

  constructor(folder: string) {
    this.path = path.resolve(folder);
  }

  /** Whether its disk has less room than a new session takes. */
  get isFull(): boolean {
    const { bavail, bsize } = fs.statfsSync(this.path);
    return bavail * bsize < 2 ** 20;
  }

  /** The installation of which it is a node's folder, if it is. Its databases are then only copies of the bucket's. */
  get cluster(): { id: string; bucket: string } | undefined {
    return (JSON.parse(this.read("cluster.json") || "null") as DataFolder["cluster"]) ?? undefined;
  }

  /** A node's databases would run in two places without their cluster, and a cluster would write over one machine's. */
  checkIsFor(isCluster: boolean): void {
    const { cluster } = this;
    if (cluster && !isCluster)
      throw new Problem(
        `${this.path} is the folder of a node of ${cluster.bucket}. Start it with --cluster, or choose another with --data.`,
      );
    if (!cluster && isCluster && fs.readdirSync(this.file("objects")).length > 0)
      throw new Problem(
        `${this.path} holds the sessions of one machine, and a cluster does not take those in. Start the node on a new folder with --data, and bring each session over with \`whittle sessions move\`.`,
      );
  }

  file(name: string): string {
    return path.join(this.path, name);
  }

  read(name: string): string | undefined {
    try {
      return fs.readFileSync(this.file(name), "utf8").trim();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw new Problem(`Cannot read ${this.file(name)}: ${(error as Error).message}`);
    }
  }

  /** Whole or not at all, and for this user's eyes only. */
  write(name: string, text: string): void {
    const temporary = this.file(`.${name}.${process.pid}`);
    fs.writeFileSync(temporary, `${text}\n`, { mode: 0o600, flush: true });
    fs.renameSync(temporary, this.file(name));
  }

  /** Makes the folder if need be, and takes it. The result gives it back. */
  async open(holder: Holder): Promise<() => void> {
    try {
      fs.mkdirSync(this.path, { recursive: true, mode: 0o700 });
      fs.mkdirSync(this.file("objects"), { recursive: true });
    } catch (error) {
      throw new Problem(
        `Cannot use ${this.path} as the data folder: ${(error as Error).message}. Choose another with --data.`,
      );
    }
    const format = Number(this.read("format") ?? FORMAT);
    if (!(format <= FORMAT))
      throw new Problem(
        `${this.path} is in storage format ${format}, and this release reads up to ${FORMAT}. Upgrade Whittle.`,
      );
    await this.#lock(holder);
    this.write("format", String(FORMAT));
    return () => fs.rmSync(this.file("server.json"), { force: true });
  }

  /** The server that has this folder now, if any. */
  async holder(): Promise<Holder | undefined> {
    const holder = JSON.parse(this.read("server.json") || "null") as Holder | null;
    return holder && (await answers(holder.socket)) ? holder : undefined;
  }

  /** For a session that is being deleted, and whose database workerd cannot open. */
  removeSession(id: string): void {
    if (!/^[0-9a-f]{64}$/.test(id)) throw new Problem(`${id} is not the id of a session.`);
    for (const ending of ["", "-wal", "-shm"])
      fs.rmSync(this.file(`objects/session/${id}.sqlite${ending}`), { force: true });
  }

  adminKey(): string {
    const key = this.read("admin-key") || `whk_${randomKey()}`;
    this.write("admin-key", key);
    return key;
  }

  async keys(): Promise<Keys> {
    const stored = this.read("keys.json");
    if (stored === undefined && fs.readdirSync(this.file("objects")).length === 0) {
      const keys = await generateKeys();
      this.write("keys.json", JSON.stringify(keys));
      return keys;
    }
    try {
      return Keys.parse(JSON.parse(stored ?? ""));
    } catch {
      throw new Problem(
        `${this.file("keys.json")} is missing or damaged. Restore it from a backup: the stored grants and secrets need it.`,
      );
    }
  }

  async #lock(holder: Holder): Promise<void> {
    const lock = this.file("server.json");
    const claim = this.file(`.claim.${process.pid}`);
    fs.writeFileSync(claim, JSON.stringify(holder));
    try {
      for (;;) {
        try {
          return fs.linkSync(claim, lock);
        } catch (error) {
          if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
        }
        const seen = this.read("server.json");
        const other = await this.holder();
        if (other) {
          const where = other.url ? `, at ${other.url}` : "";
          throw new Problem(
            `The data folder ${this.path} is in use by another server (process ${other.pid}${where}). Stop it, or choose another with --data.`,
          );
        }
        if (this.read("server.json") === seen) fs.rmSync(lock, { force: true });
      }
    } finally {
      fs.rmSync(claim, { force: true });
    }
  }
}

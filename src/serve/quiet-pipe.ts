// A pipe that is read when its reader likes. A runner prints twice for each call, and through an ordinary pipe each line
// would wake the supervisor, which costs a tenth of the call.
import { execFileSync } from "node:child_process";
import fs from "node:fs";

const buffer = Buffer.alloc(64 * 1024);

export class QuietPipe {
  readonly #reading: number;
  /** Close this once a child has it. */
  readonly writing: number;
  #rest = "";

  /** `file` is used only for a moment. */
  constructor(file: string) {
    execFileSync("mkfifo", [file]);
    this.#reading = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    this.writing = fs.openSync(file, fs.constants.O_WRONLY);
    fs.rmSync(file);
  }

  /** The whole lines that have arrived. */
  readLines(): string[] {
    try {
      this.#rest += buffer.toString("latin1", 0, fs.readSync(this.#reading, buffer));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
    }
    const lines = this.#rest.split("\n");
    this.#rest = lines.pop()!.slice(0, 1000);
    return lines;
  }

  close(): void {
    fs.closeSync(this.#reading);
  }
}

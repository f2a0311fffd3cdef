// The sessions' process where the disk is all that there is.
import { setTimeout as sleep } from "node:timers/promises";
import { EXIT_MS, type Hosting, inTime, type Launcher } from "./hosting.ts";
import type { SessionsProcess } from "./sessions-process.ts";
import { foldLogs } from "./write-ahead-logs.ts";

export class OneMachine implements Hosting {
  /** It runs no guest, so only a fault of Whittle's own could keep it from answering for this long. */
  readonly hangMs = 120_000;

  constructor(
    private readonly objects: string,
    private readonly drainMs: number,
  ) {}

  start(launcher: Launcher): Promise<void> {
    return launcher.launch();
  }

  /** One that is killed as it starts is replaced in its turn. */
  async restart(launcher: Launcher): Promise<void> {
    try {
      await launcher.launch();
    } catch (error) {
      const { ended } = launcher.sessions!;
      const wasKilled = (await inTime(ended, EXIT_MS)) && (await ended) === "SIGKILL";
      if (!wasKilled) throw error;
    }
  }

  async drain(sessions: SessionsProcess, hurry: Promise<unknown>): Promise<void> {
    const ms = this.drainMs;
    const cutShort = Promise.race([hurry, sleep(ms + EXIT_MS, undefined, { ref: false })]);
    const { unfinished } = await Promise.race([
      sessions.ask<{ unfinished?: string[] }>("/supervisor/drain", { ms }).catch(() => ({ unfinished: [] })),
      cutShort.then(() => ({ unfinished: [] })),
    ]);
    if (!unfinished) {
      sessions.signal("SIGTERM");
      await inTime(sessions.ended, EXIT_MS);
      return;
    }
    const where = unfinished.length > 0 ? `, in the sessions ${unfinished.slice(0, 20).join(", ")}` : "";
    console.error(`whittle: stopping with work unfinished${where}. It is settled at the next start, as after a crash.`);
  }

  cleanUp(): Promise<void> {
    return foldLogs(this.objects);
  }
}

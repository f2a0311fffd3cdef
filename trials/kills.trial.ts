// SIGKILLs of each kind of process on one machine, under the mixed load.
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ownServer } from "../test/support/api.ts";
import { sized } from "../test/support/sized.ts";
import { startLoad } from "./load/load.ts";
import { startOutside } from "./load/outside.ts";
import { chooser, report } from "./support.ts";

const KILLS = Number(process.env.KILLS ?? sized(200, 8));
const TIMEOUT_MS = 5 * 60_000 + KILLS * 3000;

/** What the supervisor says of a process that is killed: once it runs, and as it starts. */
const RESTARTED = /^whittle: restarting .* No guest is to blame\.\n/gm;
const NOT_STARTED =
  /^whittle: A \w+ did not start: \[("(Unable to find and open the program|unshare: sigprocmask)[^"]*",?)*\]\n/gm;

/** Gives whether there was one to kill: the supervisor may be between two of them. */
function kill(processes) {
  let isAnyKilled = false;
  for (const { pid } of processes.filter((each) => each?.pid)) {
    try {
      isAnyKilled = process.kill(pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }
  return isAnyKilled;
}

test(
  `${KILLS} SIGKILLs lose nothing acknowledged, and repeat or invent no effect`,
  { timeout: TIMEOUT_MS },
  async () => {
    const outside = await startOutside();
    const { server } = await ownServer(outside.env);
    const load = await startLoad(outside, () => server.url);
    const choose = chooser(100);
    const crashes = [];
    let log = "";

    const targets = [
      function sessions() {
        crashes.push(Date.now());
        return kill([{ pid: server.workerd() }]);
      },
      async function wholeServer() {
        const { log: logOfOld } = server;
        crashes.push(Date.now());
        await server.crash();
        log += logOfOld();
        return true;
      },
      function runnersAndBuilders() {
        return kill([...server.pool("runner"), ...server.pool("builder")]);
      },
      function oneRunner() {
        return kill([choose.one(server.pool("runner"))]);
      },
    ];
    for (let n = 0; n < KILLS; n++) {
      await sleep(100 + choose.below(1600));
      await expect.poll(targets[n % targets.length], { timeout: 60_000, message: "a process to kill" }).toBe(true);
    }

    const figures = await load.finish({ crashes }).finally(() => {
      const unexplained = (log + server.log()).replaceAll(RESTARTED, "").replaceAll(NOT_STARTED, "");
      expect.soft(unexplained, "the server's log").toBe("");
    });
    report("kills", { kills: KILLS, ...figures });
  },
);

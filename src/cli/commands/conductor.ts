import type { Command } from "commander";
import { remote, waitsFor } from "../command.ts";
import { diffText } from "../effects.ts";
import { EXIT, plain } from "../output.ts";

export function addConductor(program: Command): void {
  remote(
    program,
    {
      usage: "conductor <message...>",
      description: "Ask about all sessions, or for a change, which then waits for your approval",
      example: 'whittle conductor "Which sessions were denied most this week?"',
    },
    async (client, words) => {
      const turn = await client.conductor.message({ message: words.join(" ") });
      const said = plain([turn.text, turn.error?.message].filter(Boolean).join("\n"));
      if (turn.approvals.length === 0) return { value: turn, text: said, exit: turn.error ? EXIT.failed : EXIT.ok };
      const proposals = turn.approvals.map((each) => `${diffText(each.diff ?? "")}\n${waitsFor(turn, [each]).text}`);
      return { value: turn, text: [said, ...proposals].filter(Boolean).join("\n\n"), exit: EXIT.paused };
    },
  );
}

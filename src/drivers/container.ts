// `sandbox.*`: a Linux container for the session, where one is bound. Each call waits for a person unless a rule allows it.
import * as z from "zod";
import { LIMITS } from "../../capabilities/limits.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import { WhittleError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import type { AuditLog } from "../kernel/audit/log.ts";
import type { Connector, Method, PreparedCall } from "../kernel/effect.ts";
import type { Gate, Gated } from "../kernel/policy.ts";

export interface Machine {
  exec(args: { command: string; cwd?: string }): Promise<{ stdout: string; stderr: string; exitCode: number }>;
  readFile(args: { path: string }): Promise<string>;
  writeFile(args: { path: string; content: string }): Promise<null>;
  destroy(): Promise<void>;
}

const path = z.string().startsWith("/").max(LIMITS.pathBytes);
const METHODS = {
  exec: [
    "Run a command in a Linux container. It has no network, and not the workspace's files.",
    "{ command: string; cwd?: string }",
    "{ stdout: string; stderr: string; exitCode: number }",
    z.strictObject({ command: z.string(), cwd: path.optional() }),
  ],
  readFile: ["Read a text file of the container.", "{ path: string }", "string", z.strictObject({ path })],
  writeFile: [
    "Write a text file in the container.",
    "{ path: string; content: string }",
    "null",
    z.strictObject({ path, content: z.string() }),
  ],
} as const;

const gatedOf = (method: string): Gated => ({
  call: `sandbox.${method}`,
  rules: [`sandbox.${method}`],
  asksByDefault: true,
});

export class SandboxConnector implements Connector {
  readonly name = "sandbox";

  constructor(
    private readonly machine: () => Machine,
    private readonly gate: Gate,
    private readonly audit: AuditLog,
  ) {}

  methods(): Method[] {
    return Object.entries(METHODS).map(([name, [description, input, output]]) => ({
      name,
      description,
      signature: `/** ${description} */ ${name}(args: ${input}): Promise<${output}>;`,
      needsApproval: this.gate.verdict(gatedOf(name)).action === "ask",
    }));
  }

  typeFor(): string {
    return `{ ${this.methods()
      .map(({ signature }) => signature)
      .join("\n")} }`;
  }

  prepare(name: string, given: unknown): PreparedCall {
    if (!Object.hasOwn(METHODS, name))
      throw new WhittleError("not_found", `sandbox.${name} does not exist.${didYouMean(name, Object.keys(METHODS))}`);
    const method = name as keyof typeof METHODS;
    const gated = gatedOf(method);
    const args = parseInput(METHODS[method][3], given, `sandbox.${method}: `);
    const run: PreparedCall["run"] = async ({ caller, callId, executionId, approved, onDone }) => {
      this.gate.enforce(gated, caller, approved);
      this.audit.append("capability.used", caller, { capability: "sandbox", method, callId, executionId }, { args });
      const machine = this.machine();
      const answer = await machine[method](args as never).catch(({ message }: Error) => {
        throw new WhittleError("tool_failed", `The container failed: ${message}`);
      });
      // An RPC's answer carries a disposer, which is no JSON.
      const value = JSON.parse(JSON.stringify(answer)) as unknown;
      onDone?.(value);
      return { value };
    };
    return { ...gated, args, run };
  }
}

import * as z from "zod";
import { LIMITS } from "../../../capabilities/limits.ts";

const path = z.string().startsWith("/").max(LIMITS.pathBytes);

/** `takes` and `gives` are TypeScript types. */
export const SANDBOX_METHODS = {
  exec: {
    description: "Run a command in a Linux container. It has no network, and not the workspace's files.",
    input: z.strictObject({ command: z.string(), cwd: path.optional() }),
    takes: "{ command: string; cwd?: string }",
    gives: "{ stdout: string; stderr: string; exitCode: number }",
  },
  readFile: {
    description: "Read a text file of the container.",
    input: z.strictObject({ path }),
    takes: "{ path: string }",
    gives: "string",
  },
  writeFile: {
    description: "Write a text file in the container.",
    input: z.strictObject({ path, content: z.string() }),
    takes: "{ path: string; content: string }",
    gives: "null",
  },
};

/** A session's container, as its Durable Object offers it. */
export interface SessionContainer {
  exec(args: { command: string; cwd?: string }): Promise<{ stdout: string; stderr: string; exitCode: number }>;
  readFile(args: { path: string }): Promise<string>;
  writeFile(args: { path: string; content: string }): Promise<null>;
  destroy(): Promise<void>;
}

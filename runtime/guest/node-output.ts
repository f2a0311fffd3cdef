// Loggers write to the process's output, or to its file descriptors. That goes into the logs of the run.
import type * as Fs from "node:fs";
import { currentRun } from "./run.ts";

type Write = (...args: unknown[]) => unknown;

const decoder = new TextDecoder();
const isOutput = (fd: unknown): fd is number => fd === 1 || fd === 2;

/** Gives the bytes written, to the callback among `rest` too. */
function write(fd: number, chunk: unknown, rest: unknown[]): number {
  const bytes = typeof chunk === "string" ? new TextEncoder().encode(chunk) : (chunk as Uint8Array);
  if (bytes.length > 0) currentRun()?.log(fd === 1 ? "log" : "error", () => decoder.decode(bytes).trimEnd());
  const callback = rest.at(-1);
  if (typeof callback === "function") queueMicrotask(() => (callback as Write)(null, bytes.length, chunk));
  return bytes.length;
}

export function outputStream(fd: 1 | 2): object {
  const ignore = (): object => stream;
  const events = "on once off removeListener emit end".split(" ").map((name) => [name, ignore]);
  const stream: object = {
    ...(Object.fromEntries(events) as object),
    fd,
    isTTY: false,
    writable: true,
    write: (chunk: unknown, ...rest: unknown[]) => write(fd, chunk, rest) >= 0,
  };
  return stream;
}

export function withOutput(fs: typeof Fs): object {
  const diverted =
    (real: Write): Write =>
    (fd, chunk, ...rest) =>
      isOutput(fd) ? write(fd, chunk, rest) : real(fd, chunk, ...rest);
  return { ...fs, write: diverted(fs.write as Write), writeSync: diverted(fs.writeSync as Write) };
}

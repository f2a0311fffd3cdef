// Moves old, large files out of messages and into the workspace. Only what no window can hold any more is moved.
import type { UIMessage } from "ai";
import { Buffer } from "node:buffer";
import pLimit from "p-limit";
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Caller } from "../../contract/roles.ts";
import type { Kernel } from "../../kernel/perform.ts";
import type { Run, Runs } from "../../kernel/run.ts";
import { sha256 } from "../../storage/ids.ts";
import type { Messages, Node } from "./messages.ts";

/** A message's file part, with a `url`, or an image or a sound in a tool's result, with `data`. */
interface Inline {
  type?: string;
  url?: string;
  data?: string;
  mediaType?: string;
  mimeType?: string;
}

interface MediaFile {
  /** Where it goes in the workspace. */
  path: string;
  bytes: Uint8Array;
}

/** It may be given any value of a tool's result, so it trusts no field's type. */
function base64In({ type, url, data }: Inline): string | undefined {
  if (type === "file" && typeof url === "string" && url.startsWith("data:")) return url.slice(url.indexOf(",") + 1);
  return /^(image|audio)$/.test(type ?? "") && typeof data === "string" ? data : undefined;
}

/** The parts as JSON, with what `replace` gives in place of each inline file, at any depth. */
function replaceInline(parts: UIMessage["parts"], replace: (value: Inline, file: MediaFile) => object): string {
  return JSON.stringify(parts, (_key, value: Inline | null) => {
    const base64 = value ? base64In(value) : undefined;
    if (!value || base64 === undefined) return value;
    const bytes = Buffer.from(base64, "base64");
    const ending = /\/(\w{1,8})/.exec(String(value.mediaType ?? value.mimeType))?.[1] ?? "bin";
    return replace(value, { path: `/media/${sha256(bytes).slice(0, 32)}.${ending}`, bytes });
  });
}

function linkTo(path: string, value: Inline): object {
  if (value.type === "file") return { ...value, url: `/files${path}` };
  return { type: "resource_link", uri: `/files${path}`, name: path, mimeType: value.mimeType };
}

export class MediaMover {
  readonly #oneAtATime = pLimit(1);

  constructor(
    private readonly messages: Messages,
    private readonly kernel: Kernel,
    private readonly runs: Runs,
  ) {}

  /** Never rejects. If the policy or a full workspace stops a write, the files stay in their messages. */
  moveOld(by: Caller): Promise<void> {
    const moveAll = async (run: Run): Promise<void> => {
      for (const node of this.messages.withOldMedia(LIMITS.windowMediaBytes, LIMITS.inlineMediaBytes))
        await this.#move(node, run);
    };
    return this.#oneAtATime(() => this.runs.start(by).during(moveAll)).catch((error: unknown) => {
      if (!(error instanceof WhittleError)) console.error(error);
    });
  }

  /** The files are written first, and the message is read again after: a crash or a change between the two loses nothing. */
  async #move(node: Node, run: Run): Promise<void> {
    const { messages, kernel } = this;
    const files = new Map<string, Uint8Array>();
    replaceInline(messages.read(node).parts, (value, { path, bytes }) => {
      files.set(path, bytes);
      return value;
    });
    for (const [path, content] of files) await kernel.perform(run, { name: "files.putMedia", args: { path, content } });
    const linked = replaceInline(messages.read(node).parts, (value, { path }) =>
      files.has(path) ? linkTo(path, value) : value,
    );
    messages.update(node, JSON.parse(linked) as UIMessage["parts"]);
  }
}

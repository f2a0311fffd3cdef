// Moves old, large files out of messages and into the workspace. Only what no window can hold any more is moved.
import { Buffer } from "node:buffer";
import pLimit from "p-limit";
import { LIMITS } from "../../../capabilities/limits.ts";
import { WhittleError } from "../../contract/errors.ts";
import type { Caller } from "../../contract/roles.ts";
import type { Kernel } from "../../kernel/perform.ts";
import type { Run, Runs } from "../../kernel/run.ts";
import { sha256 } from "../../storage/ids.ts";
import type { Messages, Node } from "./messages.ts";

interface Inline {
  type?: string;
  url?: string;
  data?: string;
  mediaType?: string;
  mimeType?: string;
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
    const files = new Map<string, Uint8Array>();
    const rewrite = (keep: (path: string, bytes: Uint8Array) => boolean): string =>
      JSON.stringify(this.messages.read(node).parts, (_key, value: Inline | null) => {
        const isPart = value?.type === "file" && value.url?.startsWith?.("data:");
        const base64 = isPart
          ? value.url!.slice(value.url!.indexOf(",") + 1)
          : /^(image|audio)$/.test(value?.type ?? "") && value!.data;
        if (typeof base64 !== "string") return value;
        const bytes = Buffer.from(base64, "base64");
        const path = `/media/${sha256(bytes).slice(0, 32)}.${/\/(\w{1,8})/.exec(String(value!.mediaType ?? value!.mimeType))?.[1] ?? "bin"}`;
        if (!keep(path, bytes)) return value;
        return isPart
          ? { ...value, url: `/files${path}` }
          : { type: "resource_link", uri: `/files${path}`, name: path, mimeType: value!.mimeType };
      });
    rewrite((path, bytes) => !files.set(path, bytes));
    for (const [path, content] of files)
      await this.kernel.perform(run, { name: "files.putMedia", args: { path, content } });
    this.messages.update(node, JSON.parse(rewrite((path) => files.has(path))) as never);
  }
}

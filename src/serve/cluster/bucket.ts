// Whittle's own folder in a cluster's bucket. A workerd with no Worker serves it, so it is reached with exactly the
// credentials and checks that the node will have. That one is a cluster by itself, under a prefix of its own: a node that
// is about to be refused must not join the real one.
import fs from "node:fs";
import path from "node:path";
import type { Cluster } from "./settings.ts";
import { Problem } from "../problem.ts";
import { requestTo } from "../unix-request.ts";
import { certificateSettings, Workerd, workerdCommand } from "../workerd.ts";
import { writeBucketConfig } from "../workerd-config.ts";

const ANSWER_MS = 30_000;

const CURES: [RegExp, string][] = [
  [/set aws_access_key_id/, "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. A profile in ~/.aws is not read."],
  [/SignatureDoesNotMatch/, "Check AWS_SECRET_ACCESS_KEY."],
  [/InvalidAccessKeyId/, "Check AWS_ACCESS_KEY_ID."],
  [
    /ExpiredToken|InvalidToken/,
    "Renew AWS_SESSION_TOKEN, or have AWS_CREDENTIALS_FILE name a file that is kept fresh.",
  ],
  [/NoSuchBucket/, "Make that bucket, or correct WHITTLE_BUCKET."],
  [/AccessDenied|\b403\b/, "The bucket must exist, and the key must read, write, list and delete under the prefix."],
  [/Redirect|AuthorizationHeaderMalformed|\b30[17]\b/, "Set AWS_REGION to the bucket's region."],
  [/conditional write/, "A cluster needs a store that honours If-Match and If-None-Match on a PUT."],
];
const OTHER_CURE =
  "Check that the store is running, and that AWS_ENDPOINT_URL is its address, with http:// or https://.";

export interface StoredText {
  text: string;
  version: string;
}

export class Bucket {
  readonly #socket: string;
  readonly #workerd: Workerd;
  readonly #said: string[] = [];

  constructor(
    private readonly cluster: Cluster,
    run: string,
  ) {
    const folder = fs.mkdtempSync(path.join(run, "bucket-"));
    this.#socket = path.join(folder, "http");
    const env = { ...cluster.env, ...certificateSettings(), WORKERD_CLUSTER_BUCKET: `${cluster.bucket}/whittle` };
    this.#workerd = new Workerd(workerdCommand(writeBucketConfig(folder, this.#socket), env), {
      onLine: (line) => this.#said.push(line),
    });
    this.#workerd.started.catch(() => undefined);
    void this.#workerd.ended.then(() => fs.rmSync(folder, { recursive: true, force: true }));
  }

  async read(name: string): Promise<StoredText | undefined> {
    const { status, text, headers } = await this.#send("GET", name, {});
    if (status === 200) return { text, version: String(headers["x-version"]) };
    if (text.includes("NoSuchKey")) return undefined;
    throw this.#problem(text);
  }

  /** False if it is no longer at `version`, or with none, if it has come to exist. */
  async replace(name: string, text: string, version: string | undefined): Promise<boolean> {
    const condition = version === undefined ? { "if-none-match": "*" } : { "if-match": version };
    const answer = await this.#send("PUT", name, condition, text);
    if ([200, 409, 412].includes(answer.status)) return answer.status === 200;
    throw this.#problem(answer.text);
  }

  /** It takes its lease out of the bucket as it goes, which nothing has to wait for. */
  close(): void {
    this.#workerd.signal("SIGTERM");
    setTimeout(() => void this.#workerd.kill(), ANSWER_MS).unref();
  }

  async #send(method: string, name: string, headers: object, body?: string): ReturnType<typeof requestTo> {
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      void this.#workerd.kill();
    }, ANSWER_MS);
    try {
      await this.#workerd.whenListening("http");
      return await requestTo(this.#socket, { method, path: `/${name}`, headers: { ...headers } }, body);
    } catch (error) {
      if (isLate) throw this.#problem(`no answer came in ${ANSWER_MS / 1000} s`);
      throw this.#problem(this.#said.join(" ") || (error as Error).message);
    } finally {
      clearTimeout(timer);
    }
  }

  #problem(said: string): Problem {
    const cause = said.replace(/^cluster: could not load deployments from \S+ /, "").replace(/^bucket: \w+ \S+: /, "");
    const [, cure = OTHER_CURE] = CURES.find(([pattern]) => pattern.test(cause)) ?? [];
    return new Problem(`Cannot use ${this.cluster.bucket}: ${cause.slice(0, 500)}. ${cure}`);
  }
}

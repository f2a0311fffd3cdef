// What the sessions' process asks of a runner. A builder is a runner that is given only the compiler, the bundler and the reader of OpenAPI.
import type { IsolateCode } from "../sandbox/code.ts";

/** One call of a method of an isolate. */
export interface IsolateCall {
  /** Names an isolate that is kept between calls. Without it, the call has one of its own. */
  isolate?: string;
  /** Needed only by an isolate that has not started. */
  code?: IsolateCode;
  method: string;
  request: unknown;
  /** What the isolate prints when it takes the thread. */
  trace: string;
}

export type Callback = (message: never) => Promise<unknown>;

export interface RunnerApi {
  /** Gives nothing if it needs `code`. */
  call(call: IsolateCall, callback?: Callback): Promise<{ result: unknown } | undefined>;
}

// How a request to an outside server failed, and what that says about whether it ran.
import { isObject } from "../../../runtime/json/schema.ts";

const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;
const HEADER_MISMATCH = -32020;
/** JSON-RPC's codes for a request that is turned away, and MCP's for wrong headers, capabilities and versions. */
const REFUSALS: unknown[] = [-32700, -32600, METHOD_NOT_FOUND, INVALID_PARAMS, HEADER_MISMATCH, -32021, -32022];
/** The official SDK also says "invalid params" of a result that it does not like, after the tool has run. */
const ABOUT_THE_RESULT = /output validation|tools\/call result|structured content/i;

const GONE = "invalid|unknown|expired|terminated|missing|no valid|no such|no active|not found|not find|not exist";
const SESSION_IS_GONE = new RegExp(`(${GONE}).{0,20}session|session.{0,60}(${GONE})|not initiali[sz]ed`, "i");

/** No connection could be made, so the request was not sent. */
export class NotSent extends Error {}

/** The server's own word: a JSON-RPC error, an HTTP status that is no success, or both. */
export class ServerError extends Error {
  readonly code: number | undefined;

  /** `said` is JSON-RPC's `error`, or a body that has none. */
  constructor(
    said: unknown,
    readonly status?: number,
  ) {
    const { code, message, data } = isObject(said) ? said : { code: undefined, message: said, data: undefined };
    const words = [message ?? (isObject(said) && said), data].filter(Boolean);
    const labels = [status && `HTTP ${status}`, typeof code === "number" && `code ${code}`].filter(Boolean);
    const text = words.map((each) => (typeof each === "string" ? each : JSON.stringify(each))).join(" ");
    super(labels.length > 0 ? `${text} (${labels.join(", ")})`.trim() : text);
    this.code = typeof code === "number" ? code : undefined;
  }

  /** It is about this request, and not about who sent it or where. */
  get isAboutRequest(): boolean {
    return this.status === undefined || this.code === INTERNAL_ERROR || REFUSALS.includes(this.code);
  }

  get didNotRun(): boolean {
    const { code, status = 200, message } = this;
    if (REFUSALS.includes(code)) return !ABOUT_THE_RESULT.test(message);
    // A 303 follows what was done, and a 408 or a 499 is a proxy that gave up.
    return status >= 300 && status < 500 && ![303, 408, 499].includes(status) && code !== INTERNAL_ERROR;
  }

  /**
   * The protocol has a 404 for this, but many servers say it in words. Outside a refusal, such words could be those of
   * a tool that has run. A list has no tool and no arguments to be wrong, so there they count, as does any 400.
   */
  saysSessionIsGone(isList: boolean): boolean {
    const { code, status, message } = this;
    const saysSo = SESSION_IS_GONE.test(message.slice(0, 1000));
    if (isList) return saysSo || status === 400 || status === 404 || status === 410;
    if (!this.didNotRun) return false;
    // A tool may have sessions of its own, and a parameter for them.
    if (code === INVALID_PARAMS || code === METHOD_NOT_FOUND || code === HEADER_MISMATCH)
      return saysSo && status !== undefined && !/param|argument|tool/i.test(message);
    return saysSo || status === 404 || status === 410;
  }
}

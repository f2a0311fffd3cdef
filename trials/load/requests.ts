// How the load reaches the servers, and which failures a fault excuses.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Api } from "../../test/support/api.ts";

const RESENDS = 4;
const PATIENCE_MS = 60_000;

/** A request that may or may not have been carried out. */
export class CutShort extends Error {}

/** Any other error that a server answered with. */
export class Refused extends Error {
  constructor(
    what,
    readonly answer,
  ) {
    super(`${what}: ${answer.status} ${answer.text}`);
  }
}

/** Asks for the server's address at each request. */
export class RoamingApi extends Api {
  constructor(
    readonly urlOf: () => string,
    session,
    key?,
  ) {
    super("", session, key);
  }

  override get base() {
    return this.session === null ? this.urlOf() : `${this.urlOf()}/sessions/${this.session}`;
  }
}

/** For what comes before and after the faults. It waits until a server is back. */
export class PatientApi extends RoamingApi {
  override get root() {
    return new PatientApi(this.urlOf, null, this.key);
  }

  override async send(method, path, body?, headers = {}) {
    for (const until = Date.now() + PATIENCE_MS; Date.now() < until; await sleep(200)) {
      const answer = await answerTo(() => super.send(method, path, body, headers));
      if (answer) return answer;
    }
    throw new Error(`${method} ${path} got no answer for ${PATIENCE_MS} ms.`);
  }
}

/** Gives nothing if the connection was lost, or the server is unavailable. */
export async function answerTo(request) {
  try {
    const answer = await request();
    return answer.status === 503 && answer.body?.error.code === "unavailable" ? undefined : answer;
  } catch (error) {
    // `fetch` gives up after five minutes, and no fault excuses that.
    if (error instanceof TypeError && error.cause && !/_TIMEOUT$/.test(error.cause["code"])) return undefined;
    throw error;
  }
}

/**
 * Gives a function that sends a request and gives its answer's body, or throws `CutShort` or `Refused`. Half of the requests
 * are sent again when they get no answer, where the typed client would: a POST only to a session, under an Idempotency-Key.
 * Some that were acknowledged under a key are added to `keyed`.
 */
export function sender(api, { choose, counts, keyed }) {
  return async (method, path, body?) => {
    const isPost = method === "POST";
    const resends = choose.below(2) === 0 && !(isPost && api.session === null) ? RESENDS : 0;
    const headers = isPost && resends > 0 ? { "idempotency-key": randomUUID() } : undefined;
    const send = () => answerTo(() => api.send(method, path, body, headers));
    let answer = await send();
    let tries = 0;
    for (; !answer && tries < resends; tries++) {
      await sleep(100 * 2 ** tries);
      counts.resent++;
      answer = await send();
    }
    if (!answer || answer.error?.code === "outcome_unknown") throw new CutShort();
    if (answer.status >= 300) throw new Refused(`${method} ${path}`, { ...answer, wasResent: tries > 0 });
    if (headers && choose.below(10) === 0) keyed.push({ api, path, body, headers, text: answer.text });
    return answer.body;
  };
}

/**
 * For requests that conflict with an earlier one about the same thing. If that one was cut short, it may have been carried
 * out since, so the conflict counts as cut short too. `inDoubt` has those things.
 */
export async function unlessOvertaken(inDoubt, thing, code, request) {
  try {
    const body = await request();
    inDoubt.delete(thing);
    return body;
  } catch (error) {
    const isConflict = error instanceof Refused && error.answer.error?.code === code;
    const isExcused = isConflict && (inDoubt.has(thing) || error.answer.wasResent);
    if (!isExcused && !(error instanceof CutShort)) throw error;
    inDoubt.add(thing);
    throw new CutShort();
  }
}

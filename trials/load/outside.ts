// The far side of the network: a model, two APIs, and an OAuth provider with an API of its own.
import { setTimeout as sleep } from "node:timers/promises";
import { startMock } from "../../test/support/mock.ts";
import { calling, startModel } from "../../test/support/model.ts";
import { startProvider } from "../../test/support/oauth.ts";

/** Answers take a while, so that faults come between an effect and its answer. */
const ANSWER_MS = { effect: 10, token: 40 };
const TOKEN_SECONDS = 3;

/** The model calls the tool that the user names, once, and then answers. */
function obedient({ messages }) {
  const asked = messages.findLastIndex(
    ({ role, content }) => role === "user" && /run \w+ /.test(JSON.stringify(content)),
  );
  const [, tool, value] = /run (\w+) ([\w-]+)/.exec(JSON.stringify(messages[asked].content));
  return messages.slice(asked).some(({ role }) => role === "tool")
    ? "Done."
    : calling("whittle_call", { tool, input: { value } });
}

export async function startOutside() {
  /** Each request that an API has applied, other than a read. No two are meant to have the same `value`. */
  const effects = [];
  /** The values that a person has set out to approve. */
  const approved = new Set();
  /** Each request for a token, in order. */
  const refreshes = [];

  async function apply({ method, url, body }) {
    if (method === "GET") return { ok: true };
    const { value, version } = JSON.parse(body);
    effects.push({ path: url, value, version, wasApproved: approved.has(value) });
    await sleep(ANSWER_MS.effect);
    return { ok: true };
  }

  async function onAnswer(params, { access_token: accessToken, refresh_token: next, error }) {
    refreshes.push({ at: Date.now(), presented: params.refresh_token, accessToken, next, error });
    await sleep(ANSWER_MS.token);
  }

  const model = await startModel(undefined, obedient);
  return {
    /** What each server needs in its environment. */
    env: model.env,
    api: await startMock(apply),
    // A rule that asks makes every call to its host durable, so that host is one of its own.
    shop: await startMock(apply),
    // No one is sent to the provider's pages, so nothing comes back to this address.
    provider: await startProvider({ url: "http://127.0.0.1" }, { ttl: TOKEN_SECONDS, handle: apply, onAnswer }),
    effects,
    approved,
    refreshes,
  };
}

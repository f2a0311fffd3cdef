// Requests with access tokens that last for seconds, from a provider that takes each refresh token once.
import { expect } from "vitest";
import { CutShort, Refused } from "../requests.ts";

/** A request that had left a process can reach the provider this long after that one's end. */
const IN_FLIGHT_MS = 1000;

/** The refreshes of the grant that began with this refresh token, and the first that was refused. */
function historyOf(first, refreshes) {
  const tokens = new Set([first]);
  const own = [];
  for (const refresh of refreshes.filter(({ presented }) => presented)) {
    if (!tokens.has(refresh.presented)) continue;
    own.push(refresh);
    tokens.add(refresh.next);
  }
  return { given: own.filter(({ error }) => !error), refused: own.find(({ error }) => error) };
}

/** Each try has a grant of its own, since a secret that is set again starts from the token that it is given. */
export async function connect(client) {
  const { owner, outside, admin, grants } = client;
  const refreshToken = await outside.provider.refreshToken(admin.session);
  grants.push(refreshToken);
  client.secret.isConnected = false;
  await owner("PUT", "/secrets/CRM", { ...outside.provider.secret, refreshToken });
  client.secret.isConnected = true;
}

export async function oauth(client) {
  const { agent, outside, id, grants, secret } = client;
  if (!secret.isConnected) await connect(client);
  try {
    expect(await agent("POST", "/tools/crm_post", { value: id })).toMatchObject({ result: 200 });
  } catch (error) {
    if (!(error instanceof Refused) || error.answer.error?.details?.cause !== "not_connected") throw error;
    expect(historyOf(grants.at(-1), outside.refreshes).refused, "the provider's refusal").toBeDefined();
    secret.isConnected = false;
    throw new CutShort();
  }
  return ({ effects }) => expect(effects.has(id), "its effect").toBe(true);
}

/**
 * A grant is lost only if a crash came after the provider had rotated its token, and before that answer was stored. Such
 * an answer has not been used, and is not in the log. `crashes` are their times, if the trial knows them.
 */
export function expectGrantsKept({ outside, grants }, events, crashes) {
  const histories = grants.map((first) => historyOf(first, outside.refreshes));
  const used = new Set(outside.provider.api.requests.map(({ headers }) => headers.authorization));
  const lost = histories.filter(({ refused }) => refused);
  for (const { given, refused } of lost) {
    const last = given.at(-1);
    expect(refused, "a refusal is of the token that was rotated last").toMatchObject({
      error: "invalid_grant",
      presented: last?.presented,
    });
    expect(used.has(`Bearer ${last.accessToken}`), "a token was used, and its refresh token lost").toBe(false);
    const isBetween = (at) => last.at - IN_FLIGHT_MS < at && at < refused.at;
    if (crashes) expect(crashes.some(isBetween), "a crash explains the lost grant").toBe(true);
  }
  const refreshed = histories.flatMap(({ given }) => given).length;
  const logged = (type) => events.filter((event) => event.type === type).length;
  expect(logged("secret.refreshed"), "refreshes in the log").toBe(refreshed - lost.length);
  expect(logged("secret.disconnected"), "lost grants in the log").toBe(lost.length);
  return { refreshed, lost: lost.length };
}

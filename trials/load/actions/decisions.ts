// What a person does with whatever waits.
import { expect } from "vitest";
import { unlessOvertaken } from "../requests.ts";

/** More than the other actions ask for in a round, so that approvals do not pile up. */
const AT_ONCE = 8;

/** The value of the effect that a call or a request would have. */
export const valueOf = ({ call, args }) => (call === "fetch" ? JSON.parse(args.body) : args).value;

/** A decision is checked from when it is acknowledged, whatever becomes of the rest of its action. */
export async function decideOne({ person, outside, inDoubt, later }, pending, verb, body = {}) {
  const { id } = pending;
  const value = valueOf(pending);
  if (verb === "approve") outside.approved.add(value);
  await unlessOvertaken(inDoubt, id, "already_decided", () => person("POST", `/approvals/${id}/${verb}`, body));
  later(({ approvals, effects }) => {
    expect(approvals.get(id)).toMatchObject({ status: verb === "approve" ? "approved" : "rejected" });
    if (verb === "reject") expect(effects.has(value), `the rejected effect ${value}`).toBe(false);
  });
}

export async function decide(client) {
  const { approvals } = await client.person("GET", `/approvals?limit=${AT_ONCE}`);
  for (const pending of approvals)
    await decideOne(client, pending, client.choose.below(4) === 0 ? "reject" : "approve");
}

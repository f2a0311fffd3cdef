import { LIMITS } from "../../capabilities/limits.ts";
import { eventually, withCapabilities } from "./api.ts";
import { startHeldMock } from "./mock.ts";

/** Deploys `count` extensions whose one tool waits until `release` is called. */
export async function deploySlow(api, count) {
  const held = await startHeldMock();
  const source = withCapabilities(
    { net: [held.host] },
    `export const wait = async () => (await fetch("${held.url}")).status;`,
  );
  const names = Array.from({ length: count }, (_, n) => `slow${n}`);
  for (const name of names) await api.deploy(name, source);
  return { held, tools: names.map((name) => `${name}_wait`) };
}

/** Takes every slot for top-level calls. The result lets them go, and waits for that. */
export async function fillSlots(api) {
  const { held, tools } = await deploySlow(api, LIMITS.topLevelSlots);
  const calls = Promise.all(tools.map((tool) => api.result(tool)));
  await eventually(() => held.requests.length).toBe(tools.length);
  return () => {
    held.release();
    return calls;
  };
}

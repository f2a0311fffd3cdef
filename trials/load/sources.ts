// The load's extensions, beside `fx`.
import { withCapabilities } from "../../test/support/api.ts";

/** An order's requests, in turn. Each has the value `<order>-<step>`. */
export const STEPS = ["a", "b", "c", "d"];
export const GATED_STEPS = ["b", "c"];

/** The template's extension. After each of its requests, an order notes the step in `kv` and in a file. */
export const shopSource = ({ shop }, version) =>
  withCapabilities(
    { net: [shop.host], kv: true, state: { read: ["/orders"], write: ["/orders"] } },
    `/** @durable */ export async function order(value: string, ctx: Context) {
      for (const step of ${JSON.stringify(STEPS)}) {
        await fetch("${shop.url}/stock");
        const path = ${JSON.stringify(GATED_STEPS)}.includes(step) ? "/gated" : "/free";
        await fetch("${shop.url}" + path, { method: "POST", body: JSON.stringify({ value: value + "-" + step, version: ${version} }) });
        await ctx.kv.update<string>(value, (steps = "") => steps + step);
        await ctx.state.appendFile({ path: "/orders/" + value, content: step });
      }
      return value;
    }
    /** @durable */ export const event = ({ body }: { body: { id: string } }, ctx: Context) => order(body.id, ctx);
    export const notes = (values: string[], ctx: Context) => Promise.all(values.map(async (value) => (await ctx.kv.get<string>(value)) ?? ""));
    export const version = (revision: number) => ${version};`,
  );

/** For deliveries that are not durable. */
export const inboxSource = ({ api }) =>
  withCapabilities(
    { net: [api.host] },
    `export async function event({ body }: { body: { id: string } }) {
      await fetch("${api.url}/free", { method: "POST", body: JSON.stringify({ value: body.id }) });
    }`,
  );

export const crmSource = ({ provider: { api } }) =>
  withCapabilities(
    { net: [api.host], secrets: ["CRM"] },
    `export async function post(value: string, ctx: Context) {
      const headers = { authorization: "Bearer " + ctx.secrets.CRM };
      return (await fetch("${api.url}/free", { method: "POST", headers, body: JSON.stringify({ value }) })).status;
    }`,
  );

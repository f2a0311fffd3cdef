// Answers an example's requests from those that it lists.
import { unescape } from "node:querystring";
import * as z from "zod";
import { matchesWildcard } from "../../capabilities/wildcard.ts";
import { WhittleError } from "../contract/errors.ts";
import type { RequestAnswers } from "../kernel/effect.ts";

const ANY_URL = "*";
const HeaderText = z.union([z.string().regex(/^[ -~]*$/, "a header is printable ASCII"), z.number().transform(String)]);

export const ListedRequest = z
  .strictObject({
    url: z
      .string()
      .refine((url) => url === ANY_URL || URL.canParse(url), 'give it whole, as in "https://api.example.com/items"'),
    method: z.string().toUpperCase().default("GET"),
    status: z.int().min(200).max(599).default(200),
    headers: z.record(z.string().regex(/^[\w-]+$/), HeaderText).default({}),
    json: z.unknown().optional(),
    text: z.string().optional(),
  })
  .refine(({ json, text }) => json === undefined || text === undefined, "give `json` or `text`, and not both");
type Listed = z.infer<typeof ListedRequest>;

const addressOf = ({ origin, pathname }: URL): string => origin + unescape(pathname);

/** Escaping and the order of a query do not count. A URL that ends in a star lets the request have more parameters. */
function fits(listed: string, url: URL): boolean {
  if (listed === ANY_URL) return true;
  const wanted = new URL(listed);
  if (!matchesWildcard(addressOf(wanted), addressOf(url))) return false;
  const others = [...url.searchParams];
  for (const [name, value] of wanted.searchParams) {
    if (name === "*") continue;
    const index = others.findIndex((each) => matchesWildcard(name, each[0]) && matchesWildcard(value, each[1]));
    if (index === -1) return false;
    others.splice(index, 1);
  }
  return others.length === 0 || listed.endsWith("*");
}

const precisionOf = ({ url }: Listed): number => (url.includes("*") ? url.replaceAll("*", "").length : Infinity);

const lineOf = ({ method, url }: Pick<Listed, "method" | "url">): string => `${method} ${url.slice(0, 300)}`;

export class ExampleRequests implements RequestAnswers {
  /** How many it has answered. */
  answered = 0;
  last: string | undefined;
  /** What is wrong with the first that it could not answer. That fails the example, even if the code catches the error. */
  unlisted: string | undefined;
  readonly #used = new Set<Listed>();

  /** With no list, a request is refused, and the example may expect that. */
  constructor(private readonly listed?: Listed[]) {}

  /** Of those that fit, the most precise answers. Several of those answer in turn, and the last of them again and again. */
  answer(method: string, url: URL): ReturnType<RequestAnswers["answer"]> {
    const fitting = (this.listed ?? []).filter((each) => each.method === method && fits(each.url, url));
    const precision = Math.max(...fitting.map(precisionOf));
    const matches = fitting.filter((each) => precisionOf(each) === precision);
    const match = matches.find((each) => !this.#used.has(each)) ?? matches.at(-1);
    if (!match) throw this.#refusal(method, url.href);
    this.#used.add(match);
    this.answered++;
    this.last = lineOf({ method, url: url.href });
    const { status, json, text = json === undefined ? "" : JSON.stringify(json) } = match;
    const headers = new Headers(match.headers);
    if (!headers.has("content-type"))
      headers.set("content-type", json === undefined ? "text/plain" : "application/json");
    return { status, headers: [...headers], text };
  }

  #refusal(method: string, url: string): WhittleError {
    const fields = [
      `url: ${JSON.stringify(url.slice(0, 1000))}`,
      method !== "GET" && `method: "${method}"`,
      "json: ...",
    ];
    const entry = `{ ${fields.filter(Boolean).join(", ")} }`;
    if (!this.listed)
      return new WhittleError(
        "denied",
        `An example has kv and state, and no other capability. To answer this request, give it \`requests: [${entry}]\`.`,
      );
    const listed = this.listed.slice(0, 10).map(lineOf).join("; ") || "none";
    const problem = `made the request ${lineOf({ method, url })}, which it does not list. Add ${entry} to its \`requests\`, or mend the code. It lists: ${listed}.`;
    this.unlisted ??= problem;
    return new WhittleError("denied", `The example ${problem}`);
  }
}

// Answers an example's requests from those that it lists.
import * as z from "zod";
import { matchesWildcard } from "../../capabilities/wildcard.ts";
import { WhittleError } from "../contract/errors.ts";
import type { RequestAnswers } from "../kernel/effect.ts";

const HeaderText = z.string().regex(/^[ -~]*$/, "a header is printable ASCII");

export const ListedRequest = z
  .strictObject({
    url: z.string().refine((url) => URL.canParse(url), 'give it whole, as in "https://api.example.com/items"'),
    method: z.string().toUpperCase().default("GET"),
    status: z.int().min(200).max(599).default(200),
    headers: z.record(z.string().regex(/^[\w-]+$/), HeaderText).default({}),
    json: z.unknown().optional(),
    text: z.string().optional(),
  })
  .refine(({ json, text }) => json === undefined || text === undefined, "give `json` or `text`, and not both");
type Listed = z.infer<typeof ListedRequest>;

/** The order and the escaping of a query's parameters do not count. */
function spellingOf(url: URL): string {
  const query = new URLSearchParams(url.search);
  query.sort();
  return `${url.origin}${url.pathname}${query.size > 0 ? `?${query.toString()}` : ""}`;
}

const lineOf = ({ method, url }: Pick<Listed, "method" | "url">): string => `${method} ${url.slice(0, 300)}`;

export class ExampleRequests implements RequestAnswers {
  /** How many it has answered. */
  answered = 0;
  /** What is wrong with the first that it could not answer. That fails the example, even if the code catches the error. */
  unlisted: string | undefined;
  readonly #used = new Set<Listed>();

  /** With no list, a request is refused, and the example may expect that. */
  constructor(private readonly listed?: Listed[]) {}

  /** Requests that are listed alike answer in turn, and the last of them again and again. */
  answer(method: string, url: URL): ReturnType<RequestAnswers["answer"]> {
    const spelling = spellingOf(url);
    const matches = (this.listed ?? []).filter(
      (each) => each.method === method && matchesWildcard(spellingOf(new URL(each.url)), spelling),
    );
    const match = matches.find((each) => !this.#used.has(each)) ?? matches.at(-1);
    if (!match) throw this.#refusal(method, url.href);
    this.#used.add(match);
    this.answered++;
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
        `An example sends nothing. To answer this request, give it \`requests: [${entry}]\`.`,
      );
    const listed = this.listed.slice(0, 10).map(lineOf).join("; ") || "none";
    const problem = `made the request ${lineOf({ method, url })}, which it does not list. Add ${entry} to its \`requests\`, or mend the code. It lists: ${listed}.`;
    this.unlisted ??= problem;
    return new WhittleError("denied", `The example ${problem}`);
  }
}

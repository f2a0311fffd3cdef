// What in the session, as it is now, would make a build's calls fail: its secrets, its policy and its other tools.
import {
  isOpenedPrivateHost,
  type NetworkRules,
  refusalOf,
  sampleUrlOf,
  sharesHost,
} from "../../capabilities/hosts.ts";
import { rulesFor } from "../../capabilities/policy.ts";
import { deniesAll, reachable } from "../../capabilities/rules.ts";
import type { Files } from "../../runtime/compiler/protocol.ts";
import { didYouMean } from "../../runtime/json/nearest.ts";
import type { Diagnostic } from "../contract/shapes.ts";
import type { Secrets } from "../credentials/secrets.ts";
import type { PolicySubject } from "../kernel/effect.ts";
import type { SessionPolicy } from "../kernel/policy.ts";
import type { Build } from "./catalog.ts";
import { diagnosticNear } from "./diagnostic-near.ts";

interface Warning {
  /** What in the source it is about. */
  word: string;
  code: string;
  message: string;
  hint: string;
}

/** Names that no public resolver answers for. */
const LOCAL_NAME =
  /\.(internal|local|localdomain|lan|corp|intranet|home\.arpa)(:\d+)?$|^(?!localhost\b)[a-z][\w-]*(:\d+)?$/;

export interface ToolSubjects {
  names(): string[];
  subjectOf(name: string): PolicySubject;
}

export class SessionWarnings {
  constructor(
    private readonly secrets: Secrets,
    private readonly policy: SessionPolicy,
    private readonly tools: ToolSubjects,
    private readonly network: NetworkRules,
  ) {}

  of(build: Build, files: () => Files): Diagnostic[] {
    const { net = [], secrets = [], tools = [], state } = build.capabilities;
    const warnings = [
      ...net.map((host) => this.#aboutHost(host)),
      ...secrets.map((name) => this.#aboutSecret(name, net)),
      ...tools.filter((name) => !name.includes("*")).map((name) => this.#aboutCallee(name, build)),
      ...build.tools.map(({ name, exported }) => this.#aboutDenial(`tools.${name}`, exported)),
      !!state?.read?.length && this.#aboutDenial("state.read", "state"),
      !!state?.write?.length && this.#aboutDenial("state.write", "state"),
    ].filter((each) => !!each);
    const source = warnings.length > 0 ? files() : {};
    return warnings.map(({ word, code, message, hint }) => ({ ...diagnosticNear(source, word, code, message), hint }));
  }

  #aboutHost(host: string): Warning | undefined {
    const hint = "Use a host that has a public address, or ask the operator to list this one in WHITTLE_PRIVATE_HOSTS.";
    const warning = { word: host, code: "unreachable_host", hint };
    const url = sampleUrlOf(host);
    const refusal = refusalOf([host], url, this.network);
    if (refusal) return { ...warning, message: refusal };
    if (LOCAL_NAME.test(host) && !isOpenedPrivateHost(this.network.privateHosts, url))
      return { ...warning, message: `${host} is a name on a private network, which is closed to guest code.` };
    if (!this.policy.all.some(({ requests = [] }) => deniesAll(requests, host))) return undefined;
    const message = `The policy denies every request to ${host}.`;
    return { word: host, code: "denied_by_policy", message, hint: "Ask the admin to change its `requests` rules." };
  }

  #aboutSecret(name: string, net: string[]): Warning | undefined {
    const all = this.secrets.list({}).items;
    const { hosts, type, connection = "connected" } = all.find((each) => each.name === name) ?? {};
    if (!hosts) {
      const names = all.map((each) => each.name);
      const others = names.length > 0 ? ` These are set: ${names.slice(0, 20).join(", ")}.` : "";
      return {
        word: name,
        code: "secret_not_set",
        message: `The secret ${name} is not set, so a request that carries it will be refused.${didYouMean(name, names) || others}`,
        hint: `The admin sets it with PUT /secrets/${name}, or \`whittle secret set ${name} --hosts ${net[0] ?? "<host>"}\`. No new deploy is needed then.`,
      };
    }
    if (connection !== "connected")
      return {
        word: name,
        code: "secret_not_connected",
        message: `The secret ${name} is not connected, so a request that carries it will be refused.`,
        hint: `The admin connects it in the console, or with \`whittle secret connect ${name}\`. No new deploy is needed then.`,
      };
    if (type === "hmac" || net.length === 0 || hosts.some((host) => net.some((each) => sharesHost(host, each))))
      return undefined;
    return {
      word: name,
      code: "secret_hosts",
      message: `The secret ${name} goes only to ${hosts.join(", ")}, and \`net\` has none of those.`,
      hint: "Declare its host in `net`, or ask the admin to set the secret for yours.",
    };
  }

  #aboutCallee(name: string, build: Build): Warning | undefined {
    const live = this.tools.names();
    if (live.includes(name)) return this.#aboutDenial(`tools.${name}`, name) ?? this.#aboutPause(name, build);
    const names = [...live, ...build.tools.map((tool) => tool.name)];
    if (names.includes(name)) return this.#aboutDenial(`tools.${name}`, name);
    const message = `There is no tool ${name}, so calling it will fail.${didYouMean(name, names)}`;
    return { word: name, code: "tool_not_deployed", message, hint: "Deploy it first, or mend the name." };
  }

  #aboutPause(callee: string, { tools, capabilities }: Build): Warning | undefined {
    const canPause = tools.some(({ isDurable }) => isDurable) || this.policy.mayAskAbout(capabilities.net ?? []);
    if (canPause) return undefined;
    const subject = this.tools.subjectOf(callee);
    if (!(subject.tagged || subject.asksByDefault) || !this.policy.asksAbout(subject)) return undefined;
    const message = `${callee} waits for a person, which only a durable tool can do, and none is tagged so.`;
    return {
      word: callee,
      code: "not_durable",
      message,
      hint: "Add @durable to the comment of the tool that calls it.",
    };
  }

  #aboutDenial(call: string, word: string): Warning | undefined {
    const isDenied = this.policy.all
      .map((policy) => reachable(rulesFor(policy, call)))
      .some((rules) => rules.some(({ when }) => !when) && rules.every(({ action }) => action === "deny"));
    if (!isDenied) return undefined;
    const message = `The policy denies every call of ${call.replace(/^tools\./, "")}.`;
    return { word, code: "denied_by_policy", message, hint: "Ask the admin to change its `calls` rules." };
  }
}

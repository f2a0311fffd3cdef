// Which registry has a package, and how to sign in to it.
import { decode } from "ini";
import { Buffer } from "node:buffer";
import { WhittleError } from "../../contract/errors.ts";

export interface RegistrySettings {
  /** WHITTLE_NPMRC: the text of an .npmrc. */
  npmrc?: string;
  /** WHITTLE_NPM_REGISTRY, which comes before the .npmrc's `registry`. */
  url?: string;
  /** npm's own setting, under `whittle serve`. It comes last. */
  fallback(): Promise<string | undefined>;
}

const basic = (login: string): string => `Basic ${Buffer.from(login).toString("base64")}`;

export class Npmrc {
  readonly #entries: Map<string, string>;
  #fallback: Promise<string | undefined> | undefined;

  constructor(private readonly settings: RegistrySettings) {
    this.#entries = new Map(Object.entries(decode(settings.npmrc ?? "")).map(([key, value]) => [key, String(value)]));
  }

  async registryOf(name: string): Promise<URL> {
    const { url } = this.settings;
    const scoped = name.startsWith("@") ? this.#get(`${name.split("/")[0]}:registry`) : undefined;
    const given = scoped ?? url ?? this.#get("registry") ?? (await (this.#fallback ??= this.settings.fallback()));
    const registry = URL.parse(given?.replace(/\/*$/, "/") ?? "");
    if (registry) return registry;
    throw new WhittleError(
      "dependency_failed",
      given
        ? `The npm registry that this server has for ${name} is not a URL. Check WHITTLE_NPM_REGISTRY and WHITTLE_NPMRC.`
        : "This server has no npm registry, so `dependencies` are refused. Set WHITTLE_NPM_REGISTRY, or send the code as files.",
    );
  }

  /** For a request to the origin of `registry`. As in npm, the entry with the longest path that fits counts. */
  authorizationFor(registry: URL, url: URL): string | undefined {
    if (registry.username) return basic(decodeURIComponent(`${registry.username}:${registry.password}`));
    return this.#authorizationAt(url) ?? this.#authorizationAt(registry);
  }

  #authorizationAt({ host, pathname }: URL): string | undefined {
    const parts = `${host}${pathname}`.split("/");
    for (let length = parts.length; length > 0; length--) {
      const place = `//${parts.slice(0, length).join("/")}`;
      const get = (key: string): string | undefined => this.#get(`${place}/:${key}`) ?? this.#get(`${place}:${key}`);
      const [token, auth, username, password] = ["_authToken", "_auth", "username", "_password"].map(get);
      if (token) return `Bearer ${token}`;
      if (auth) return `Basic ${auth}`;
      if (username && password) return basic(`${username}:${Buffer.from(password, "base64").toString()}`);
    }
    return undefined;
  }

  #get(key: string): string | undefined {
    const value = this.#entries.get(key);
    const variable = /\$\{\w+\??\}/.exec(value ?? "")?.[0];
    if (!variable) return value;
    throw new WhittleError(
      "not_configured",
      `WHITTLE_NPMRC has ${variable}, which is not filled in. Write its value there.`,
    );
  }
}

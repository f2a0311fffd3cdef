// Well-known packages that cannot do their whole job in a sandbox, and what can. trials/packages.trial.ts runs the alternatives.

const MAKES_CODE = "makes code from text, so a sandbox throws EvalError";
const NATIVE = "needs native code, which a sandbox cannot run";
const WASM = "needs WebAssembly, which a sandbox cannot run";
const SOCKETS = "needs a socket, and a sandbox has only fetch";

const ADVICE: [names: string, problem: string, instead: string][] = [
  ["ajv fastest-validator is-my-json-valid", MAKES_CODE, "Use @cfworker/json-schema for a JSON Schema, or zod."],
  [
    "handlebars hogan.js",
    `${MAKES_CODE} for a template that is not precompiled`,
    "Use mustache, or liquidjs for conditions and filters.",
  ],
  ["ejs pug nunjucks dot eta", MAKES_CODE, "Use liquidjs."],
  ["alasql", MAKES_CODE, "Use pg-mem for SQL over data in memory."],
  ["sqlite3 better-sqlite3 duckdb", NATIVE, "Use pg-mem for SQL over data in memory, and ctx.kv to keep it."],
  ["sql.js @electric-sql/pglite", WASM, "Use pg-mem for SQL over data in memory, and ctx.kv to keep it."],
  ["sharp canvas @napi-rs/canvas gm", NATIVE, "Use jimp."],
  ["bcrypt argon2", NATIVE, "Use bcryptjs, or scrypt from node:crypto."],
  ["libxmljs libxmljs2 node-expat", NATIVE, "Use fast-xml-parser."],
  ["tiktoken @dqbd/tiktoken", WASM, "Use js-tiktoken."],
  [
    "puppeteer puppeteer-core playwright playwright-core",
    "starts a browser, which a sandbox cannot",
    "Use cdp in whittle_execute.",
  ],
  ["pg postgres mysql mysql2 mongodb mongoose redis ioredis amqplib kafkajs", SOCKETS, "Use the service's HTTP API."],
  ["ws socket.io-client ssh2 imapflow @grpc/grpc-js", SOCKETS, "Use the service's HTTP API."],
  [
    "dotenv",
    "finds no .env file in a sandbox",
    'Declare `secrets: ["NAME"]` in `capabilities`, and use ctx.secrets.NAME.',
  ],
];

export function adviceOn(name: string): { problem: string; instead: string } | undefined {
  const row = ADVICE.find(([names]) => names.split(" ").includes(name));
  return row && { problem: row[1], instead: row[2] };
}

export function insteadOfNative(name: string): string {
  return adviceOn(name)?.instead ?? "Use a package that is pure JavaScript.";
}

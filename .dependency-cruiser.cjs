// Imports point one way. Each folder of the session may import those before it in `SESSION_LAYERS`.
const only = (name, from, allowed) => ({
  name,
  severity: "error",
  from: { path: from },
  to: { path: "^(capabilities|runtime|src)/", pathNot: `^(${allowed.join("|")})` },
});

const BELOW_SESSION = ["capabilities/", "runtime/", "src/contract/"];
const SESSION_LAYERS = [
  "storage",
  "kernel",
  "credentials",
  "extensions",
  "tools",
  "drivers",
  "executions",
  "triggers",
  "chat",
  "session",
  "account",
  "gateway",
];

module.exports = {
  forbidden: [
    only("capabilities-are-pure", "^capabilities/", ["capabilities/"]),
    only("runtime-knows-no-sessions", "^runtime/", ["capabilities/", "runtime/"]),
    only("guests-import-no-host-code", "^runtime/guest/", ["runtime/guest/", "capabilities/(limits|errors)"]),
    only("the-shell-is-a-guest", "^runtime/shell/", ["runtime/shell/"]),
    only("contract-is-data", "^src/contract/", [
      "capabilities/",
      "runtime/json/",
      "runtime/sandbox/faults",
      "src/contract/",
    ]),
    ...SESSION_LAYERS.map((layer, index) =>
      only(`${layer}-imports-downward`, `^src/${layer}/`, [
        ...BELOW_SESSION,
        ...SESSION_LAYERS.slice(0, index + 1).map((each) => `src/${each}/`),
      ]),
    ),
    {
      // Through any chain of imports, those of types too.
      name: "drivers-reach-no-policy-journal-or-log",
      severity: "error",
      from: { path: "^src/drivers/" },
      to: { path: "^(src/kernel/(?!effect\\.ts$))", reachable: true },
    },
    {
      name: "drivers-ask-no-policy",
      severity: "error",
      from: { path: "^src/drivers/" },
      to: { path: "^capabilities/(policy|review)" },
    },
    {
      name: "only-the-wiring-reaches-the-drivers",
      severity: "error",
      from: { pathNot: "^src/(drivers/|session/wiring\\.ts$)" },
      to: { path: "^src/drivers/" },
    },
    {
      name: "the-wiring-gets-the-drivers-only-as-a-whole",
      severity: "error",
      from: { path: "^src/session/" },
      to: { path: "^src/drivers/(?!index\\.ts$)" },
    },
    only("serve", "^src/serve/", [
      "capabilities/",
      "src/contract/",
      "src/serve/",
      "runtime/guest/protocol",
      "runtime/runner/supervision",
    ]),
    only("client", "^src/client/", ["capabilities/", "src/(contract|client)/"]),
    only("cli-uses-the-client", "^src/cli/", ["capabilities/", "runtime/json/", "src/(contract|client|cli|serve)/"]),
    only("console-uses-the-client", "^src/console/", [
      "capabilities/",
      "runtime/json/",
      "src/(contract|client|console)/",
    ]),
    {
      name: "typescript-stays-in-the-compiler",
      severity: "error",
      from: { path: "^(runtime|src)/", pathNot: "^runtime/compiler/" },
      to: { path: "^(runtime/compiler/(?!protocol|frame)|node_modules/typescript/)" },
    },
    {
      name: "no-cycles",
      severity: "error",
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
    },
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};

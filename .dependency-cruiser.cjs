// Imports point one way: adapters → session → connectors → features → runtime → capabilities.
const only = (name, from, allowed, pathNot) => ({
  name,
  severity: "error",
  from: { path: from, ...(pathNot && { pathNot }) },
  to: { path: "^(capabilities|runtime|src)/", pathNot: `^(${allowed.join("|")})` },
});

const BELOW_FEATURES = ["capabilities/", "runtime/", "src/contract/"];

module.exports = {
  forbidden: [
    only("capabilities-are-pure", "^capabilities/", ["capabilities/"]),
    only("runtime-knows-no-sessions", "^runtime/", ["capabilities/", "runtime/"]),
    only("guests-import-no-host-code", "^runtime/guest/", ["runtime/guest/", "capabilities/limits"]),
    only("the-shell-is-a-guest", "^runtime/shell/", ["runtime/shell/"]),
    only("contract-is-data", "^src/contract/", [
      "capabilities/",
      "runtime/json/",
      "runtime/sandbox/faults",
      "src/contract/",
    ]),
    only("features", "^src/features/", [...BELOW_FEATURES, "src/features/"]),
    only("connectors", "^src/connectors/", [...BELOW_FEATURES, "src/(features|connectors)/"]),
    only("session", "^src/session/", [...BELOW_FEATURES, "src/(features|connectors|session)/"]),
    only("serve", "^src/serve/", [
      "capabilities/",
      "src/contract/",
      "src/serve/",
      "runtime/guest/protocol",
      "runtime/sandbox/trace",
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

import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  // The fixtures are guest code: Whittle's own compiler checks them, and some misbehave on purpose.
  {
    ignores: [
      "dist",
      ".node",
      ".seaweedfs",
      ".whittle",
      ".wrangler",
      "sandbox-fixtures/misbehaving",
      "**/node_modules",
    ],
  },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: "error",
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", varsIgnorePattern: "^_" }],
    },
  },
  {
    files: ["{capabilities,runtime,src,scripts}/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeCheckedOnly],
    languageOptions: {
      parserOptions: { project: ["tsconfig.json", "tsconfig.node.json", "src/console/tsconfig.json"] },
    },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      // An async function with no await is how a throw becomes a rejection.
      "@typescript-eslint/require-await": "off",
    },
  },
  {
    // A closure that names what is built later is a cycle that no import rule sees.
    files: ["src/session/wiring.ts"],
    rules: { "@typescript-eslint/no-use-before-define": "error" },
  },
  { files: ["test/**", "bench/**", "trials/**"], rules: { "@typescript-eslint/no-explicit-any": "off" } },
);

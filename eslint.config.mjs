import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/", "build/", "nodes/sandbox/vendor/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    // What `call_trusted` loads: plain scripts, beside the nodes that use them.
    files: ["nodes/**/*.js", "tests/**/*.js"],
    ignores: ["nodes/sandbox/js/"],
    languageOptions: { sourceType: "script", globals: { luxon: "readonly", require: "readonly" } },
  },
  {
    files: ["nodes/hosted/js/**/*.js", "tests/nodes/hosted/**/*.js"],
    languageOptions: { sourceType: "commonjs", globals: globals.node },
  },
  {
    files: ["server/inspector/js/**/*.js", "nodes/ai/chat/page/*.js"],
    languageOptions: { sourceType: "module", globals: globals.browser },
  },
  {
    files: ["nodes/sandbox/js/**/*.js"],
    languageOptions: { sourceType: "commonjs" },
  },
];

// The linter is the dashboard's, so that linting needs none of the packages here.
import { createRequire } from "node:module";

const js = createRequire(new URL("../../web/", import.meta.url))("@eslint/js");

export default [
  js.configs.recommended,
  { languageOptions: { globals: { Buffer: "readonly", process: "readonly", URL: "readonly" } } },
];

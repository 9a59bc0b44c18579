// Checks every .graphql file under src/ against the committed schema, and writes their types.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { codegen } from "@graphql-codegen/core";
import * as documentsPlugin from "@graphql-codegen/typed-document-node";
import * as schemaPlugin from "@graphql-codegen/typescript";
import * as operationsPlugin from "@graphql-codegen/typescript-operations";
import { buildSchema, parse, printSchema, Source } from "graphql";

const OUTPUT = "src/api/generated.ts";

// The Federation directives are imported with @link, which plain validation does not follow.
const schema = buildSchema(readFileSync("../schema/schema.graphql", "utf8"), { assumeValid: true });
const documents = readdirSync("src", { recursive: true })
  .filter((path) => path.endsWith(".graphql") && !path.startsWith("graphiql"))
  .sort()
  .map((path) => `src/${path}`)
  .map((location) => ({
    location,
    document: parse(new Source(readFileSync(location, "utf8"), location)),
  }));

const types = await codegen({
  filename: OUTPUT,
  schema: parse(printSchema(schema)),
  schemaAst: schema,
  documents,
  pluginMap: { schemaPlugin, operationsPlugin, documentsPlugin },
  plugins: [{ schemaPlugin: {} }, { operationsPlugin: {} }, { documentsPlugin: {} }],
  config: {
    avoidOptionals: { field: true },
    documentMode: "string",
    enumsAsTypes: true,
    onlyOperationTypes: true,
    scalars: { Any: "unknown", Date: "string", Long: "number", Map: "Record<string, unknown>" },
    defaultScalarType: "unknown",
    skipTypename: true,
    useTypeImports: true,
  },
});
writeFileSync(OUTPUT, `// @ts-nocheck\n${types}`);

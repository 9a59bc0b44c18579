import Fastify from "fastify";
import mercurius from "mercurius";
import { address, schema } from "./schema.js";

const app = Fastify();
await app.register(mercurius, {
  schema,
  jit: 1,
  // Stored strings, numbers and enums need no second check.
  compilerOptions: { disableLeafSerialization: true },
});
await app.listen(address);

// fleetgraph's committed schema, with resolvers for the two fields that are measured.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { buildSchema } from "graphql";
import { MongoClient } from "mongodb";

const accountName = "default";
const listIdentity = JSON.stringify(["PersistentVolumeClaim", accountName, {}, "_id", false]);
const fingerprint = createHash("sha256").update(listIdentity).digest("hex").slice(0, 12);

const client = await MongoClient.connect(process.env.MONGO_URL, { enableUtf8Validation: false });
const claims = client.db().collection("persistentvolumeclaims");

const cursorOf = (id) => Buffer.from(`["${fingerprint}","${id}","${id}"]`).toString("base64url");
const idIn = (cursor) => JSON.parse(Buffer.from(cursor, "base64url").toString())[2];

const twoDigits = Array.from({ length: 60 }, (_, number) => String(number).padStart(2, "0"));

// Several times faster than toISOString.
function rfc3339(date) {
  const milliseconds = date.getUTCMilliseconds();
  return (
    `${date.getUTCFullYear()}-${twoDigits[date.getUTCMonth() + 1]}-` +
    `${twoDigits[date.getUTCDate()]}T${twoDigits[date.getUTCHours()]}:` +
    `${twoDigits[date.getUTCMinutes()]}:${twoDigits[date.getUTCSeconds()]}` +
    (milliseconds ? `.${String(milliseconds).padStart(3, "0")}Z` : "Z")
  );
}

// Both servers keep parsed queries, so each query's projection is worked out once.
const projections = new WeakMap();

function projectionOf({ fieldNodes: [field] }, ...path) {
  if (!projections.has(field)) {
    const inner = (node) => node.selectionSet.selections;
    const record = path.reduce(
      (node, name) => inner(node).find((each) => each.name.value === name),
      field,
    );
    projections.set(field, Object.fromEntries(inner(record).map((each) => [each.name.value, 1])));
  }
  return projections.get(field);
}

function getClaim(_, { clusterName, name, namespace }, __, info) {
  return claims.findOne(
    { accountName, clusterName, "metadata.name": name, "metadata.namespace": namespace },
    { projection: projectionOf(info) },
  );
}

// One `find` reads the page, the record after it, and the cursor's own record, which shows that
// something precedes the page.
async function listClaims(_, { pq: { first, after } }, __, info) {
  const from = after ? idIn(after) : "";
  const limit = first + 2;
  const projection = projectionOf(info, "edges", "node");
  const found = await claims
    .find(
      { accountName, _id: { $gte: from } },
      { projection, sort: { _id: 1 }, limit, batchSize: limit, singleBatch: true },
    )
    .toArray();
  const start = found[0]?._id === from ? 1 : 0;
  const hasPreviousPage =
    start === 1 || (from !== "" && !!(await claims.findOne({ accountName, _id: { $lt: from } })));
  const edges = found
    .slice(start, start + first)
    .map((node) => ({ cursor: cursorOf(node._id), node }));
  return {
    edges,
    pageInfo: {
      startCursor: edges[0]?.cursor,
      endCursor: edges.at(-1)?.cursor,
      hasNextPage: found.length > start + first,
      hasPreviousPage,
    },
  };
}

const sdl = readFileSync(new URL("../../schema/schema.graphql", import.meta.url), "utf8");
// The SDL uses Federation's directives without declaring them.
export const schema = buildSchema(sdl, { assumeValidSDL: true });
schema.getType("Date").serialize = rfc3339;
schema.getQueryType().getFields().infra_getPVC.resolve = getClaim;
schema.getQueryType().getFields().infra_listPVCs.resolve = listClaims;

export const address = { host: "127.0.0.1", port: Number(process.env.PORT) };

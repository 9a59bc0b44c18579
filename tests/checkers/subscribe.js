// Subscribes on one server and changes a cluster on another. Prints what arrived, how many
// milliseconds after each mutation was sent, and how the connection ended once its token was revoked.
// Usage: node subscribe.js LISTENING_URL CHANGING_URL RENAMES
import { createClient } from "graphql-ws";
import WebSocket from "ws";

const [listening, changing, renames] = process.argv.slice(2);

async function mutate(fields) {
  const response = await fetch(changing, {
    method: "POST",
    headers: {
      authorization: `Bearer ${process.env.FLEETGRAPH_TOKEN}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ query: `mutation { result: ${fields} }` }),
  });
  const { data, errors } = await response.json();
  if (errors) throw new Error(JSON.stringify(errors));
  return data.result;
}

const token = await mutate(`infra_createToken(token: {name: "screen", role: viewer}) { id secret }`);
const client = createClient({
  url: listening.replace("http", "ws"),
  webSocketImpl: WebSocket,
  connectionParams: { Authorization: `Bearer ${token.secret}` },
  retryAttempts: 0,
});
const changes = client.iterate({
  query: `subscription { change: infra_recordChanges(kind: BYOKCluster, name: "prod") {
    type name record { ... on BYOKCluster { displayName } }
  } }`,
});
const next = async () => (await changes.next()).value.data.change;

const arrived = [await next()];
const delays = [];
// A reconciler writes status in between, which is sent too.
async function observe(mutation, isAwaited) {
  const sent = performance.now();
  const answer = mutate(mutation);
  let change;
  do change = await next();
  while (!isAwaited(change));
  delays.push(performance.now() - sent);
  arrived.push(change);
  await answer;
}

await observe(
  `infra_createBYOKCluster(cluster: {
    displayName: "0", metadata: {name: "prod"}, visibility: {mode: private}
  }) { id }`,
  () => true,
);
for (let n = 1; n <= Number(renames); n++) {
  await observe(
    `infra_updateBYOKCluster(clusterName: "prod", displayName: "${n}") { id }`,
    (change) => change.record.displayName === `${n}`,
  );
}
await observe(`infra_deleteBYOKCluster(name: "prod")`, (change) => change.type === "DELETED");

await mutate(`infra_revokeToken(id: "${token.id}")`);
const revoked = performance.now();
const { code } = await changes.next().catch((closing) => closing);
console.log(JSON.stringify({ arrived, delays, code, closedAfter: performance.now() - revoked }));

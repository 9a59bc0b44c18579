// Compiles relay/operations.js against the schema on standard input, and pages through both of its
// fragments as usePaginationFragment does. Prints what each held after every page, as JSON.
// Usage: node relay.js URL CLUSTER
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import compiler from "relay-compiler";
import Relay from "relay-runtime";

const [url, cluster] = process.argv.slice(2);
const config = { src: "relay", schema: "schema.graphql", language: "javascript" };
writeFileSync(config.schema, readFileSync(0));
writeFileSync("relay.config.json", JSON.stringify({ ...config, eagerEsModules: true }));
execFileSync(compiler, ["relay.config.json"], { stdio: ["ignore", 2, 2] });

const complaints = [];
console.error = console.warn = (...words) => complaints.push(words.join(" "));

async function send(operation, variables) {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${process.env.FLEETGRAPH_TOKEN}`,
      "Content-Type": "application/json",
    },
    body: JSON.stringify({ query: operation.text, variables }),
  });
  const answer = await response.json();
  complaints.push(...(answer.errors ?? []));
  return answer;
}

const environment = new Relay.Environment({
  network: Relay.Network.create(send),
  store: new Relay.Store(new Relay.RecordSource()),
});

async function compiled(name) {
  // Artifacts import each other without the extension, which only a bundler resolves.
  const file = new URL(`relay/__generated__/${name}.graphql.js`, import.meta.url);
  writeFileSync(file, readFileSync(file, "utf8").replace(/\.graphql';/g, ".graphql.js';"));
  return (await import(file)).default;
}

async function pages(queryName, variables, fragmentName, direction) {
  const [query, fragment] = [await compiled(queryName), await compiled(fragmentName)];
  const data = await Relay.fetchQuery(environment, query, variables).toPromise();
  const selector = Relay.getSelector(fragment, data.owner ?? data);
  const { paginationRequest, paginationMetadata } = Relay.getPaginationMetadata(fragment, "test");
  const [more, cursor] =
    direction === "forward" ? ["hasNextPage", "endCursor"] : ["hasPreviousPage", "startCursor"];
  const seen = [];
  for (;;) {
    const { id, list } = environment.lookup(selector).data;
    seen.push(list.edges.map(({ node }) => node.displayName));
    if (!list.pageInfo[more]) return seen;
    const next = Relay.getPaginationVariables(
      direction,
      2,
      list.pageInfo[cursor],
      selector.variables,
      {},
      paginationMetadata,
    );
    await Relay.fetchQuery(environment, paginationRequest, { ...next, id }).toPromise();
  }
}

const clusters = await pages("operationsClustersQuery", {}, "operations_clusters", "forward");
const name = { name: cluster };
const domains = await pages("operationsClusterQuery", name, "operations_domains", "backward");
const records = Object.values(environment.getStore().getSource().toJSON());
const types = Object.fromEntries(records.filter((it) => it.id).map((it) => [it.id, it.__typename]));
const subscription = (await compiled("operationsChangesSubscription")).params.text;
console.log(JSON.stringify({ clusters, domains, types, subscription, complaints }));

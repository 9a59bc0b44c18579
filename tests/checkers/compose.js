// Composes the subgraph on standard input with a second one that refers to its entities and extends
// them. Prints the errors, and the supergraph's fields of each entity, as JSON.
import { readFileSync } from "node:fs";
import { composeServices } from "@apollo/composition";
import { parse } from "graphql";

const billing = `
  extend schema @link(url: "https://specs.apollo.dev/federation/v2.5", import: ["@key"])

  type Query { invoices: [Invoice!]! }
  type Invoice {
    cluster: Cluster
    attached: BYOKCluster
    pools: [NodePool!]!
    releases: [HelmRelease!]!
  }
  type Metadata { name: String! }
  type Cluster @key(fields: "id") { id: ID!, cost: Float }
  type BYOKCluster @key(fields: "metadata { name }") { metadata: Metadata!, cost: Float }
  type NodePool @key(fields: "id") { id: ID!, cost: Float }
  type HelmRelease @key(fields: "clusterName metadata { name }") {
    clusterName: String!
    metadata: Metadata!
    cost: Float
  }
`;
const { errors = [], schema } = composeServices([
  { name: "infra", url: "infra", typeDefs: parse(readFileSync(0, "utf8")) },
  { name: "billing", url: "billing", typeDefs: parse(billing) },
]);
const entities = schema ? ["Cluster", "BYOKCluster", "NodePool", "HelmRelease"] : [];
const fieldsOf = (name) => [...schema.type(name).fields()].map((field) => field.name);
console.log(
  JSON.stringify({
    errors: errors.map((error) => error.message),
    fields: Object.fromEntries(entities.map((name) => [name, fieldsOf(name)])),
  }),
);

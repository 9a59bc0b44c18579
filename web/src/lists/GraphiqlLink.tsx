import { ROOT } from "../api/serverRoot";

export function GraphiqlLink({ query, variables }: { query: string; variables: unknown }) {
  const tab = [
    `query=${encodeURIComponent(query.trim().replace(/^ {4}(?=fragment)/gm, "\n"))}`,
    `variables=${encodeURIComponent(JSON.stringify(variables, null, 2))}`,
  ];
  return (
    <a className="graphiql-link" href={`${ROOT}graphql#${tab.join("&")}`} target="_blank">
      Open in GraphiQL <span aria-hidden>↗</span>
    </a>
  );
}

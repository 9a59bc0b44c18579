export interface Tab {
  query: string;
  variables?: string;
}

const files = import.meta.glob<string>("./starters/*.graphql", {
  query: "?raw",
  import: "default",
  eager: true,
});

export const STARTERS: Tab[] = Object.values(files).map((query) => ({ query }));

/** The tab that `#query=...&variables=...` describes. It is opened, and never run. */
export function linkedTab(): Required<Tab> | undefined {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const query = fragment.get("query");
  return query ? { query, variables: fragment.get("variables") ?? "" } : undefined;
}

import { accountHeaders } from "./account";
import { ApiError, type ReportedError } from "./errors";
import type { TypedDocumentString } from "./generated";
import { ROOT } from "./serverRoot";
import { Store } from "./store";

export type Operation<Data, Variables> = TypedDocumentString<Data, Variables>;

/** Counts this tab's mutations, after each of which every query is read again. */
export const mutations = new Store(0);
/** The server's last refusal of the session. */
export const sessionRefusal = new Store<ApiError | undefined>(undefined);

export async function send<Answer>(method: string, path: string, body?: unknown): Promise<Answer> {
  const response = await fetch(ROOT + path, {
    method,
    headers: { "Content-Type": "application/json", ...accountHeaders() },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new ApiError("The server did not answer. Check that it is running.", "UNAVAILABLE");
  });
  const answer = (await response.json().catch(() => null)) as { errors?: ReportedError[] } | null;
  if (answer?.errors?.[0]) throw ApiError.reported(answer.errors[0]);
  if (!response.ok) {
    const message = `The answer was HTTP ${response.status}. Check the server and its proxy.`;
    throw new ApiError(message, "UNAVAILABLE");
  }
  return answer as Answer;
}

export async function request<Data, Variables>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
): Promise<Data> {
  try {
    const body = { query: operation.toString(), variables };
    return (await send<{ data: Data }>("POST", "graphql", body)).data;
  } catch (error) {
    if (error instanceof ApiError && error.code === "UNAUTHENTICATED") sessionRefusal.set(error);
    throw error;
  }
}

export async function mutate<Data, Variables>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
): Promise<Data> {
  try {
    return await request(operation, variables);
  } finally {
    // Also after a refusal: a conflict means that the page was out of date.
    mutations.set(mutations.get() + 1);
  }
}

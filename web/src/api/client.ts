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

const TOO_MANY_REQUESTS = 429;
const LONGEST_QUIET_SECONDS = 60;
const LONGEST_UNEXPLAINED_MS = 5_000;

/** No request is sent before this time, which the server's `Retry-After` set. */
let quietUntil = 0;

async function fetchInTurn(method: string, path: string, body: unknown): Promise<Response> {
  // Read now, so that a delayed request cannot be sent to another account.
  const headers = { "Content-Type": "application/json", ...accountHeaders() };
  const pause = quietUntil - performance.now();
  if (pause > LONGEST_UNEXPLAINED_MS) {
    const message = `The server is limiting requests. Try again in ${Math.ceil(pause / 1000)} s.`;
    throw new ApiError(message, "LIMIT_EXCEEDED");
  }
  if (pause > 0) await new Promise((done) => setTimeout(done, pause));
  const response = await fetch(ROOT + path, { method, headers, body: JSON.stringify(body) }).catch(
    () => {
      throw new ApiError("The server did not answer. Check that it is running.", "UNAVAILABLE");
    },
  );
  const seconds = Math.min(Number(response.headers.get("Retry-After")), LONGEST_QUIET_SECONDS);
  // A mistyped token must not hold up the right one.
  if (seconds > 0 && path === "graphql") quietUntil = performance.now() + seconds * 1000;
  return response;
}

export async function send<Answer>(method: string, path: string, body?: unknown): Promise<Answer> {
  let response = await fetchInTurn(method, path, body);
  // A request that was refused this way has not run, so even a mutation can be retried.
  if (response.status === TOO_MANY_REQUESTS && quietUntil > performance.now())
    response = await fetchInTurn(method, path, body);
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

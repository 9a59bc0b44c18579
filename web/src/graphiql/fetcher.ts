import type { GraphiQLProps } from "graphiql";
import { Kind, OperationTypeNode, parse, type OperationDefinitionNode } from "graphql";
import { createClient } from "graphql-ws";

type Fetcher = GraphiQLProps["fetcher"];
type Operation = Parameters<Fetcher>[0];
type Result = Record<string, unknown>;
type HeaderMap = Record<string, string>;
interface Observer {
  next: (result: Result) => void;
  error: (error: unknown) => void;
  complete: () => void;
}

const UNREACHABLE = "The server does not answer. Check that it is running, then try again.";

export async function post(operation: Operation, headers: HeaderMap = {}): Promise<Result> {
  const sent = new Headers({ "Content-Type": "application/json", Accept: "application/json" });
  for (const [name, value] of Object.entries(headers)) sent.set(name, value);
  const request = { method: "POST", headers: sent, body: JSON.stringify(operation) };
  const response = await fetch(location.pathname, request).catch(() => undefined);
  if (!response) return failure(UNREACHABLE);
  return (await response
    .json()
    .catch(() =>
      failure(`The server answered ${String(response.status)}, without JSON.`),
    )) as Result;
}

function failure(message: string): Result {
  return { errors: [{ message }] };
}

/** Each subscription gets its own connection, because each tab has its own headers. */
function subscription(operation: Operation, headers: HeaderMap) {
  return {
    subscribe(observer: Observer) {
      const client = createClient({
        url: location.origin.replace(/^http/, "ws") + location.pathname,
        connectionParams: headers,
        // After a silent reconnection, the reader would not know of the changes in between.
        retryAttempts: 0,
      });
      const unsubscribe = client.subscribe(operation, {
        next(result) {
          observer.next({ ...result });
        },
        error(error) {
          observer.next(Array.isArray(error) ? { errors: error } : failure(whyClosed(error)));
          observer.complete();
        },
        complete() {
          observer.complete();
        },
      });
      return { unsubscribe };
    },
  };
}

function whyClosed(event: unknown): string {
  return event instanceof CloseEvent && event.reason ? event.reason : UNREACHABLE;
}

function operationsIn(query: string): OperationDefinitionNode[] {
  try {
    return parse(query).definitions.filter((each) => each.kind === Kind.OPERATION_DEFINITION);
  } catch {
    // The server says what is wrong with it.
    return [];
  }
}

/**
 * GraphiQL parses its editor only after a pause. Just after an edit or a change of tab, it gives
 * the new text with the operation name and syntax tree of the former.
 */
function chosenIn({ query, operationName }: Operation): OperationDefinitionNode | undefined {
  const all = operationsIn(query);
  return all.length === 1 ? all[0] : all.find((each) => each.name?.value === operationName);
}

export const fetcher = ((given, options) => {
  const headers = options?.headers ?? {};
  const definition = chosenIn(given);
  const operation = { ...given, operationName: definition?.name?.value };
  return definition?.operation === OperationTypeNode.SUBSCRIPTION
    ? subscription(operation, headers)
    : post(operation, headers);
}) as Fetcher;

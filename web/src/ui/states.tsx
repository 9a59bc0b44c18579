/** Placeholders for content that is loading, missing or refused. */
import { Children, type ReactNode } from "react";
import type { ApiError } from "../api/errors";
import type { QueryState } from "../api/useQuery";
import { Message } from "./Message";

const REMEDIES: Record<string, string> = {
  NOT_FOUND: "It may have been deleted, or belong to another account.",
  FORBIDDEN: "Switch the account, or ask an admin for access.",
  INTERNAL: "The server’s log has the cause.",
};

export function Notice(props: { tone: "good" | "warning" | "bad"; children: ReactNode }) {
  return (
    <div className={`notice ${props.tone}`} role={props.tone === "bad" ? "alert" : "status"}>
      {Children.map(props.children, (child) =>
        typeof child === "string" ? <Message text={child} /> : child,
      )}
    </div>
  );
}

export function Loading() {
  return (
    <p className="placeholder" role="status" aria-busy>
      Loading…
    </p>
  );
}

export function Empty({ children }: { children: ReactNode }) {
  return <p className="placeholder">{children}</p>;
}

export function Failure({ error, retry }: { error: ApiError; retry: () => void }) {
  return (
    <Notice tone="bad">
      {error.message} {REMEDIES[error.code]}{" "}
      <button type="button" className="link" onClick={retry}>
        Try again
      </button>
    </Notice>
  );
}

export function Loaded<Data>(props: {
  query: QueryState<Data>;
  children: (data: Data) => ReactNode;
}) {
  const { data, error, retry } = props.query;
  return (
    <>
      {error && <Failure error={error} retry={retry} />}
      {data ? props.children(data) : !error && <Loading />}
    </>
  );
}

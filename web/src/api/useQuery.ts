import { useEffect, useState } from "react";
import { mutations, request, type Operation } from "./client";
import { coalesce } from "./coalesce";
import { ApiError } from "./errors";
import { follow, type Topic } from "./live";

/** Polling is needed because no subscription event is sent when a cluster goes stale. */
const REREAD_MS = 20_000;

export interface QueryState<Data> {
  /** The last answer, which stays through a later error and while other variables load. */
  data?: Data;
  error?: ApiError;
  isLoading: boolean;
  retry: () => void;
}

/** Without `topics` the query runs once, which suits audited reads and calls to a cloud. */
export function useQuery<Data, Variables>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables>,
  topics?: Topic[],
): QueryState<Data> {
  const [attempt, setAttempt] = useState(0);
  const [answer, setAnswer] = useState<{ key?: string; data?: Data; error?: ApiError }>({});
  const key = JSON.stringify({ variables, topics, attempt });

  useEffect(() => {
    const wanted = JSON.parse(key) as { variables: Variables; topics?: Topic[] };
    let isCurrent = true;
    const read = coalesce(async () => {
      if (!isCurrent) return;
      try {
        const data = await request(operation, wanted.variables);
        if (isCurrent) setAnswer({ key, data });
      } catch (thrown) {
        const error = ApiError.from(thrown);
        const isKept = (last?: string) => last === key && error.code !== "NOT_FOUND";
        if (isCurrent) setAnswer((last) => ({ ...(isKept(last.key) && last), key, error }));
      }
    });
    read();
    const stops = wanted.topics ? keepFresh(wanted.topics, read) : [];
    return () => {
      isCurrent = false;
      stops.forEach((stop) => stop());
    };
  }, [operation, key]);

  const isLoading = answer.key !== key;
  return {
    data: answer.data,
    error: isLoading ? undefined : answer.error,
    isLoading,
    retry: () => setAttempt(attempt + 1),
  };
}

function keepFresh(topics: Topic[], read: () => void): (() => void)[] {
  const readIfSeen = () => document.hidden || read();
  const timer = setInterval(readIfSeen, REREAD_MS);
  document.addEventListener("visibilitychange", readIfSeen);
  return [
    ...topics.map((topic) => follow(topic, readIfSeen)),
    mutations.subscribe(read),
    () => clearInterval(timer),
    () => document.removeEventListener("visibilitychange", readIfSeen),
  ];
}

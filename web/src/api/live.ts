/** One WebSocket for the tab, with one subscription for each topic that something on it shows. */
import { createClient } from "graphql-ws";
import { accountHeaders } from "./account";
import { request } from "./client";
import { MeDocument, NewEventsDocument, RecordChangesDocument, type RecordKind } from "./generated";
import { ROOT } from "./serverRoot";
import { Store } from "./store";

export interface Topic {
  kind: RecordKind | "Event";
  clusterName?: string;
}

const PING_MS = 10_000;
const LONGEST_PAUSE_MS = 8_000;
const SESSION_REFUSED = 4403;

export const isDisconnected = new Store(false);

const topics = new Map<string, { listeners: Set<() => void>; stop: () => void }>();
let silence: number | undefined;

const client = createClient({
  url: `${location.origin.replace(/^http/, "ws")}${ROOT}graphql`,
  connectionParams: accountHeaders,
  keepAlive: PING_MS,
  // Keeps the socket between one page's last subscription and the next page's first.
  lazyCloseTimeout: 2_000,
  retryAttempts: Infinity,
  shouldRetry: () => true,
  retryWait: (tries) =>
    new Promise((done) => setTimeout(done, Math.min(500 * 2 ** tries, LONGEST_PAUSE_MS))),
  on: {
    connected: () => isDisconnected.set(false),
    ping: (received) => {
      if (!received) silence = setTimeout(() => client.terminate(), PING_MS);
    },
    pong: () => clearTimeout(silence),
    closed: (event) => {
      clearTimeout(silence);
      isDisconnected.set(topics.size > 0);
      if (topics.size === 0) return;
      // If the session has ended, this request's refusal leads to the sign-in page.
      if ((event as CloseEvent).code === SESSION_REFUSED) request(MeDocument, {}).catch(() => {});
    },
  },
});

export function topicsOf(kinds: Topic["kind"][], clusterName?: string): Topic[] {
  return kinds.map((kind) => ({ kind, clusterName }));
}

/** Calls the listener on each change, and whenever changes may have been missed. */
export function follow(topic: Topic, listener: () => void): () => void {
  const key = JSON.stringify(topic);
  const followed = topics.get(key) ?? subscribe(topic);
  topics.set(key, followed);
  followed.listeners.add(listener);
  return () => {
    followed.listeners.delete(listener);
    if (followed.listeners.size > 0) return;
    topics.delete(key);
    followed.stop();
  };
}

function subscribe(topic: Topic) {
  const listeners = new Set<() => void>();
  const payload =
    topic.kind === "Event"
      ? { query: NewEventsDocument.toString() }
      : { query: RecordChangesDocument.toString(), variables: { ...topic } };
  let retry: number | undefined;
  const start = (): (() => void) =>
    client.subscribe(payload, {
      next: () => listeners.forEach((listener) => listener()),
      error: () => {
        if (listeners.size > 0) retry = setTimeout(() => (end = start()), LONGEST_PAUSE_MS);
      },
      complete: () => {},
    });
  let end = start();
  const stop = () => {
    clearTimeout(retry);
    end();
  };
  return { listeners, stop };
}

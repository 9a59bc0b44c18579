const PREFERENCE = /^graphiql:(theme|visiblePlugin|\w+Flex)$/;
const HISTORY = /^graphiql:(queries|favorites)$/;

function area(key: string): Storage {
  return PREFERENCE.test(key) ? localStorage : sessionStorage;
}

function withoutHeaders(json: string): string {
  return JSON.stringify(JSON.parse(json), (key, value: unknown) =>
    key === "headers" ? undefined : value,
  );
}

function keysIn(storage: Storage): string[] {
  return Object.keys(storage).filter((key) => key.startsWith("graphiql:"));
}

/**
 * Queries and variables can hold kubeconfigs and cloud keys, so they last only as long as the
 * browser's tab. Headers are never stored, although GraphiQL's history would keep them.
 */
export const storage = {
  getItem: (key: string) => area(key).getItem(key),
  setItem(key: string, value: string) {
    area(key).setItem(key, HISTORY.test(key) ? withoutHeaders(value) : value);
  },
  removeItem(key: string) {
    area(key).removeItem(key);
  },
  clear() {
    for (const each of [localStorage, sessionStorage]) {
      for (const key of keysIn(each)) each.removeItem(key);
    }
  },
  get length() {
    return keysIn(localStorage).length + keysIn(sessionStorage).length;
  },
};

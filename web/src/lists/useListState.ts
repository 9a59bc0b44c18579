/** A list's search, order and page, which live in the URL under the list's own prefix. */
import type { CursorPaginationIn, MatchFilterIn } from "../api/generated";
import { setSearchParams, useSearchParams } from "../shell/router";
import type { Sort } from "./Table";

export const PAGE_SIZES = [25, 100, 500];
const DEFAULT_SIZE = 25;
const FIRST_PAGE = { after: "", before: "" };
/** In place of a cursor: the page that ends the list. */
export const END = "end";

export type ListState = ReturnType<typeof useListState>;

export function useListState(prefix: string, defaultSort: string) {
  const params = useSearchParams();
  const get = (name: string) => params.get(`${prefix}.${name}`) ?? "";

  /** Changing the search or order returns to the first page: a cursor fits only one list. */
  function set(changes: Record<string, string>, options?: { replace: boolean }) {
    const entries = Object.entries({ ...FIRST_PAGE, ...changes });
    const prefixed = entries.map(([name, value]) => [`${prefix}.${name}`, value] as const);
    setSearchParams(Object.fromEntries(prefixed), options);
  }

  const order = get("sort") || defaultSort;
  const sort: Sort = { orderBy: order.replace(/^-/, ""), isDescending: order.startsWith("-") };
  const size = PAGE_SIZES.find((each) => `${each}` === get("size")) ?? DEFAULT_SIZE;
  const before = get("before");
  const pagination: CursorPaginationIn = {
    ...(before
      ? { last: size, before: before === END ? undefined : before }
      : { first: size, after: get("after") || undefined }),
    orderBy: sort.orderBy || undefined,
    sortDirection: sort.isDescending ? "DESC" : "ASC",
  };

  const own = [...params.keys()].filter((name) => name.startsWith(`${prefix}.`));
  return {
    get,
    set,
    sort,
    size,
    pagination,
    isChanged: own.length > 0,
    reset: () => setSearchParams(Object.fromEntries(own.map((name) => [name, ""]))),
    sortBy: (next: Sort) => set({ sort: `${next.isDescending ? "-" : ""}${next.orderBy}` }),
  };
}

export function containing(text: string): MatchFilterIn {
  return { matchType: "regex", regex: text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") };
}

export function equalTo(exact: unknown): MatchFilterIn {
  return { matchType: "exact", exact };
}

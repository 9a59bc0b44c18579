import type { AnchorHTMLAttributes, MouseEvent } from "react";
import { ROOT } from "../api/serverRoot";
import { Store, useStore } from "../api/store";

const address = new Store(location.href);
addEventListener("popstate", () => address.set(location.href));

export function pathTo(...segments: string[]) {
  return segments.length ? `${ROOT}ui/${segments.map(encodeURIComponent).join("/")}` : ROOT;
}

export function navigate(to: string, { replace = false } = {}) {
  const from = location.pathname;
  history[replace ? "replaceState" : "pushState"](null, "", to);
  address.set(location.href);
  if (location.pathname !== from) scrollTo(0, 0);
}

/** The segments of the path below `/ui/`. Record names need no decoding. */
export function useRoute(): string[] {
  const { pathname } = new URL(useStore(address));
  return pathname.slice(ROOT.length).split("/").filter(Boolean).slice(1);
}

export function useSearchParams() {
  return new URL(useStore(address)).searchParams;
}

/** An empty value removes its parameter. */
export function setSearchParams(changes: Record<string, string>, { replace = false } = {}) {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  navigate(url.href, { replace });
}

export function Link({ to, ...rest }: { to: string } & AnchorHTMLAttributes<HTMLAnchorElement>) {
  function open(event: MouseEvent) {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  }
  return <a href={to} onClick={open} {...rest} />;
}

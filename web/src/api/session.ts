import { createContext, useContext } from "react";
import { accountHeaders, chooseAccount } from "./account";
import { request, send, sessionRefusal } from "./client";
import { ApiError } from "./errors";
import { MeDocument, type MeQuery, type Role } from "./generated";
import { ROOT } from "./serverRoot";
import { Store, useStore } from "./store";

export type Session =
  | { state: "loading" }
  | { state: "failed"; error: ApiError }
  | { state: "signed out"; reason?: string }
  | { state: "signed in"; me: MeQuery["me"] };

const ROLES: Role[] = ["guest", "viewer", "member", "admin"];

export const session = new Store<Session>({ state: "loading" });

sessionRefusal.subscribe(() => {
  if (session.get().state !== "signed in") return;
  session.set({ state: "signed out", reason: "Your session has ended. Sign in again." });
});

// The Back button can bring back a page that was left by signing out or switching accounts.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

/** Signs in with the link's one-time code if there is one, and else with the session cookie. */
export async function restoreSession() {
  const link = new URLSearchParams(location.hash.slice(1));
  const code = link.get("code");
  let reason = link.get("error") ?? undefined;
  if (code || reason) history.replaceState(null, "", location.pathname + location.search);
  try {
    if (code) return await signIn({ code });
  } catch (error) {
    reason = ApiError.from(error).message;
  }
  try {
    const { signedIn } = await send<{ signedIn: boolean }>("GET", "auth/session");
    if (signedIn) await identify();
    else session.set({ state: "signed out", reason });
  } catch (thrown) {
    const error = ApiError.from(thrown);
    if (error.code === "UNAUTHENTICATED") session.set({ state: "signed out", reason });
    else if (error.code === "FORBIDDEN")
      session.set({ state: "signed out", reason: error.message });
    else session.set({ state: "failed", error });
  }
}

export async function signIn(proof: { token: string } | { code: string }) {
  // The account stays chosen if it can, or the address would lead to another account's records.
  await send("POST", "auth/session", proof);
  await identify();
}

export async function signOut() {
  // First, so that the pages stop polling.
  session.set({ state: "loading" });
  try {
    await send("DELETE", "auth/session");
    chooseAccount(undefined);
    // GraphiQL keeps its queries there, and they can hold keys.
    sessionStorage.clear();
    location.assign(ROOT);
  } catch (thrown) {
    const { message, code } = ApiError.from(thrown);
    session.set({
      state: "failed",
      error: new ApiError(`You are still signed in. ${message}`, code),
    });
  }
}

/** Loads the page anew, so that nothing of the other account stays on it. */
export function switchAccount(name: string) {
  // Until the next page comes, this one's buttons would act in the new account.
  session.set({ state: "loading" });
  chooseAccount(name);
  location.assign(ROOT);
}

async function identify(): Promise<void> {
  try {
    const { me } = await request(MeDocument, {});
    chooseAccount(me.accountName);
    session.set({ state: "signed in", me });
  } catch (error) {
    const isRefused = ["FORBIDDEN", "NOT_FOUND"].includes(ApiError.from(error).code);
    if (!isRefused || !accountHeaders()["X-Account"]) throw error;
    // The remembered account was chosen by the previous user.
    chooseAccount(undefined);
    await identify();
  }
}

export function useMe() {
  const current = useStore(session);
  return current.state === "signed in" ? current.me : undefined;
}

export interface Place {
  /** Without it, any cluster will do. */
  clusterName?: string;
  /** Without it, the whole cluster is needed. */
  namespace?: string | typeof ANY_NAMESPACE | null;
  /** Whether a viewer grant will do too. */
  byAnyGrant?: boolean;
}

export const ANY_NAMESPACE = Symbol();

/** Around controls that a grant for this place allows, besides the account-wide role. */
export const GrantedIn = createContext<Place | undefined>(undefined);

export function useHasRole(least: Role) {
  const me = useMe();
  const place = useContext(GrantedIn);
  const granted = me?.grants.filter((grant) => place && covers(grant, place)) ?? [];
  if (place?.byAnyGrant && granted.length > 0) return true;
  const roles = [me?.role ?? "guest", ...granted.map(({ role }) => role)];
  return roles.some((role) => ROLES.indexOf(role) >= ROLES.indexOf(least));
}

function covers({ clusterNames, namespaces }: MeQuery["me"]["grants"][number], place: Place) {
  const { clusterName, namespace } = place;
  const isInCluster = clusterName ? clusterNames.includes(clusterName) : clusterNames.length > 0;
  const isWhole = namespaces.length === 0;
  return (
    isInCluster && (isWhole || namespace === ANY_NAMESPACE || namespaces.includes(namespace ?? ""))
  );
}

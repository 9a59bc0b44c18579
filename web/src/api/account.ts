/** The account that this tab acts in. The cookie passes the choice to GraphiQL and to new tabs. */
import { ROOT } from "./serverRoot";

const COOKIE = "kloudlite-account";
const A_YEAR = 365 * 24 * 3600;

let chosen = new RegExp(`(?:^|; )${COOKIE}=([a-z0-9-]+)`).exec(document.cookie)?.[1];

export function accountHeaders(): Record<string, string> {
  return chosen ? { "X-Account": chosen } : {};
}

export function chooseAccount(name: string | undefined) {
  chosen = name;
  const lifetime = name ? A_YEAR : 0;
  document.cookie = `${COOKIE}=${name ?? ""}; Path=${ROOT}; Max-Age=${lifetime}; SameSite=Lax`;
}

// Another tab may have chosen another account since.
addEventListener("focus", () => chosen && chooseAccount(chosen));

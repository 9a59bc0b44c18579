import { useEffect, useState } from "react";

import { post } from "./fetcher";

interface Me {
  userName: string;
  accountName: string;
  role: string;
}
interface Answer {
  data?: { infra_me: Me };
  errors?: { message: string }[];
}
type Session = { me: Me } | { trouble: string } | "signed out" | "unknown";

async function readSession(): Promise<Session> {
  const { signedIn } = (await (await fetch("auth/session")).json()) as { signedIn?: boolean };
  if (signedIn === false) return "signed out";
  const answer: Answer = await post({ query: "{ infra_me { userName accountName role } }" });
  return answer.data
    ? { me: answer.data.infra_me }
    : { trouble: answer.errors?.[0]?.message ?? "" };
}

/** The dashboard may sign in, sign out or switch accounts in another window at any time. */
function useSession(): Session {
  const [session, setSession] = useState<Session>("unknown");
  useEffect(() => {
    const refresh = () => {
      readSession().then(setSession, () => {
        setSession({ trouble: "The server does not answer." });
      });
    };
    refresh();
    addEventListener("focus", refresh);
    return () => {
      removeEventListener("focus", refresh);
    };
  }, []);
  return session;
}

function Status({ session }: { session: Session }) {
  if (session === "unknown") return null;
  if (session === "signed out") {
    return (
      <span className="session-warning">
        You are not signed in, so you can only read the schema. <a href="./">Sign in</a>, or put{" "}
        <code>{'{"Authorization": "Bearer TOKEN"}'}</code> under Headers.
      </span>
    );
  }
  if ("trouble" in session) return <span className="session-warning">{session.trouble}</span>;
  const { userName, accountName, role } = session.me;
  return (
    <span>
      Signed in as <b>{userName}</b>, {role} of <b>{accountName}</b>
    </span>
  );
}

export function SessionBar() {
  const session = useSession();
  return (
    <header className="session-bar">
      <h1>fleetgraph API</h1>
      <p role="status">
        <Status session={session} />
      </p>
      <a href="./">Dashboard</a>
    </header>
  );
}

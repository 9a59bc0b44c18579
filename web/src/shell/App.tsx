import { useEffect, useRef } from "react";
import { isDisconnected } from "../api/live";
import { restoreSession, session } from "../api/session";
import { useStore } from "../api/store";
import { Failure, Loading, Notice } from "../ui/states";
import { CrashGuard } from "./CrashGuard";
import { useRoute } from "./router";
import { Routes } from "./Routes";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";

export function App() {
  const current = useStore(session);
  if (current.state === "signed in")
    return <Frame key={`${current.me.accountName} ${current.me.userId}`} />;
  return (
    <main className="alone">
      {current.state === "loading" && <Loading />}
      {current.state === "signed out" && <SignIn reason={current.reason} />}
      {current.state === "failed" && (
        <Failure error={current.error} retry={() => void restoreSession()} />
      )}
    </main>
  );
}

function Frame() {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const page = route.join("/");
  const isCutOff = useStore(isDisconnected);

  useEffect(() => {
    // Restore the focus, which is lost if the clicked link was removed with its page.
    const hasMoved = history.length > 1 && document.activeElement === document.body;
    if (hasMoved && page) main.current?.focus({ preventScroll: true });
  }, [page]);

  return (
    <div className="frame">
      <button className="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <Sidebar />
      <main ref={main} tabIndex={-1}>
        {isCutOff && (
          <Notice tone="warning">
            <strong>Disconnected.</strong> This page may be out of date. It catches up by itself
            when the server answers; if it does not, check that the server is running and that any
            proxy passes WebSockets.
          </Notice>
        )}
        <CrashGuard key={route.slice(0, 2).join("/")}>
          <Routes route={route} />
        </CrashGuard>
      </main>
    </div>
  );
}

import "graphiql/setup-workers/vite";
import "graphiql/style.css";
import "@graphiql/plugin-explorer/style.css";
import "./graphiql.css";

import { explorerPlugin } from "@graphiql/plugin-explorer";
import { GraphiQL, HISTORY_PLUGIN } from "graphiql";
import { createRoot } from "react-dom/client";

import { keepAccessible } from "./accessibility";
import { fetcher } from "./fetcher";
import { SessionBar } from "./SessionBar";
import { storage } from "./storage";
import { linkedTab, STARTERS } from "./tabs";

const linked = linkedTab();
// From here on the tab is stored, and a reload must not bring back its first text.
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => {
  if (linkedTab()) location.reload();
});

const dashboardTheme = localStorage.getItem("fleetgraph-theme");
const theme = dashboardTheme === "light" || dashboardTheme === "dark" ? dashboardTheme : undefined;

const root = document.getElementById("root");
if (root) {
  keepAccessible(root);
  createRoot(root).render(
    <>
      <SessionBar />
      <main>
        <GraphiQL
          fetcher={fetcher}
          storage={storage}
          forcedTheme={theme ?? "system"}
          plugins={[explorerPlugin(), HISTORY_PLUGIN]}
          defaultTabs={linked ? [linked, ...STARTERS] : STARTERS}
          initialQuery={linked?.query}
          initialVariables={linked?.variables}
          defaultEditorToolsVisibility="variables"
          shouldPersistHeaders={false}
          inputValueDeprecation
        />
      </main>
    </>,
  );
}

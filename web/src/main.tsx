import { createRoot } from "react-dom/client";
import { restoreSession } from "./api/session";
import { App } from "./shell/App";
import { applySavedTheme } from "./shell/ThemeChoice";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/content.css";

// The icon's address is relative, and would otherwise move with the route.
const icon = document.querySelector<HTMLLinkElement>("link[rel=icon]");
icon?.setAttribute("href", icon.href);

applySavedTheme();
createRoot(document.getElementById("root")!).render(<App />);
void restoreSession();
// Pasting a sign-in link into a tab that shows the dashboard does not load the page again.
addEventListener("hashchange", () => void restoreSession());

const STORAGE_KEY = "fleetgraph-theme";

export function applySavedTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORAGE_KEY) ?? "system";
}

function choose(theme: string) {
  localStorage.setItem(STORAGE_KEY, theme);
  applySavedTheme();
}

export function ThemeChoice() {
  return (
    <select
      aria-label="Theme"
      defaultValue={document.documentElement.dataset.theme}
      onChange={(event) => choose(event.target.value)}
    >
      <option value="system">Auto</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

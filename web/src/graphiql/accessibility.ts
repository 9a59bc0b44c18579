/** Repairs to GraphiQL's markup, which it offers no way to configure. */
function repair(root: Element) {
  // Its tabs hold buttons, which the role `tab` hides from screen readers. A plain list does not.
  for (const each of root.querySelectorAll(".graphiql-tabs[role], .graphiql-tab[role]")) {
    each.removeAttribute("role");
  }
  for (const tab of root.querySelectorAll(".graphiql-tab[aria-selected]")) {
    tab.firstElementChild?.setAttribute("aria-current", String(tab.ariaSelected));
    tab.removeAttribute("aria-selected");
  }
  // "Set active" would be read out in place of the operation's name.
  for (const entry of root.querySelectorAll(".graphiql-history-item-label[aria-label]")) {
    entry.removeAttribute("aria-label");
  }
  const unnamed = ".graphiql-explorer-root :is(input, select):not([aria-label])";
  for (const control of root.querySelectorAll(unnamed)) {
    const argument = control.closest("[data-arg-name]")?.getAttribute("data-arg-name");
    control.ariaLabel = argument ?? (control.matches("select") ? "Operation type" : "Name");
  }
}

export function keepAccessible(root: Element) {
  new MutationObserver(() => repair(root)).observe(root, {
    subtree: true,
    childList: true,
    attributeFilter: ["aria-selected"],
  });
}

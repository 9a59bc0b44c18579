import { useState } from "react";
import { ROOT } from "../api/serverRoot";
import { signOut, switchAccount, useHasRole, useMe } from "../api/session";
import logo from "./logo.svg?no-inline";
import { Link, pathTo, useRoute } from "./router";
import { SECTIONS, type Section } from "./Routes";
import { ThemeChoice } from "./ThemeChoice";

export function Sidebar() {
  const [current = ""] = useRoute();
  const [isOpen, setOpen] = useState(false);
  const me = useMe();
  return (
    <header className="sidebar" data-open={isOpen}>
      <div className="brand">
        <img src={logo} alt="" width={22} height={22} />
        fleetgraph
        <button aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          Menu
        </button>
      </div>
      <label className="account">
        Account
        <select value={me?.accountName} onChange={(event) => switchAccount(event.target.value)}>
          {me?.accounts.map(({ name }) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <nav aria-label="Sections" onClick={() => setOpen(false)}>
        {Object.entries(SECTIONS).map(([group, sections]) => (
          <ul key={group} aria-label={group}>
            {sections.map((section) => (
              <SectionLink key={section.path} {...section} isCurrent={section.path === current} />
            ))}
          </ul>
        ))}
        <a href={`${ROOT}graphql`} target="_blank">
          GraphiQL <span aria-hidden>↗</span>
        </a>
      </nav>
      <div className="identity">
        <p>
          <strong>{me?.userName}</strong> <span className="muted">{me?.role}</span>
        </p>
        <ThemeChoice />
        <button onClick={() => void signOut()}>Sign out</button>
      </div>
    </header>
  );
}

function SectionLink({
  path,
  title,
  needs = "guest",
  isCurrent,
}: Section & { isCurrent: boolean }) {
  if (!useHasRole(needs)) return null;
  return (
    <li>
      <Link to={path ? pathTo(path) : pathTo()} aria-current={isCurrent ? "page" : undefined}>
        {title}
      </Link>
    </li>
  );
}

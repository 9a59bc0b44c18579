import type { ReactNode } from "react";
import { Link } from "../shell/router";

interface Props {
  title: string;
  /** The pages above this one, as titles and paths. */
  trail?: [string, string][];
  badges?: ReactNode;
  actions?: ReactNode;
}

export function PageHeader({ title, trail, badges, actions }: Props) {
  return (
    <div className="page-header">
      <title>{`${title} · fleetgraph`}</title>
      {trail && (
        <nav aria-label="Breadcrumb">
          {trail.map(([label, path]) => (
            <Link key={path} to={path}>
              {label}
            </Link>
          ))}
        </nav>
      )}
      <h1>{title}</h1>
      {badges}
      <div className="actions">{actions}</div>
    </div>
  );
}

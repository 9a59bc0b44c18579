import type { ReactNode } from "react";
import { formatCount } from "./format";

interface Props {
  title: string;
  count?: number;
  actions?: ReactNode;
  children: ReactNode;
}

export function Card({ title, count, actions, children }: Props) {
  return (
    <section className="card" aria-label={title}>
      <div className="card-header">
        <h2>{title}</h2>
        {count !== undefined && <span className="count">{formatCount(count)}</span>}
        <div className="actions">{actions}</div>
      </div>
      {children}
    </section>
  );
}

function isPresent(value: ReactNode) {
  return Array.isArray(value) ? value.length > 0 : Boolean(value) || value === 0;
}

/** Labelled values. Those that are missing are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => isPresent(value))
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

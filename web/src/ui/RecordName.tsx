import { Link, pathTo } from "../shell/router";

interface Props {
  record: { displayName: string; metadata: { name: string } };
  to?: string;
}

/** The display name, and the record's own name if that differs. */
export function RecordName({ record: { displayName, metadata }, to }: Props) {
  return (
    <>
      {to ? <Link to={to}>{displayName}</Link> : displayName}
      {displayName !== metadata.name && <span className="aside"> {metadata.name}</span>}
    </>
  );
}

export function ClusterLink({ name }: { name: string }) {
  return <Link to={pathTo("clusters", name)}>{name}</Link>;
}

import { Fragment } from "react";
import { ClusterLink } from "../ui/RecordName";
import { Notice } from "../ui/states";

const MOST_NAMED = 5;

export function StaleNotice({ clusters }: { clusters: string[] }) {
  if (clusters.length === 0) return null;
  return (
    <Notice tone="warning">
      <strong>Stale.</strong> Rows may be missing or out of date for{" "}
      {clusters.slice(0, MOST_NAMED).map((name, place) => (
        <Fragment key={name}>
          {place > 0 && ", "}
          <ClusterLink name={name} />
        </Fragment>
      ))}
      {clusters.length > MOST_NAMED && ` and ${clusters.length - MOST_NAMED} more`}. A cluster’s
      steps say why.
    </Notice>
  );
}

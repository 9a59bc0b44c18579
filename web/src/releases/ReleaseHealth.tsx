import { Badge, Readiness, type Reconciled } from "../ui/Badge";

type Release = Reconciled & { status: { drifted: boolean; revision: number | null } };

export function ReleaseHealth({ release }: { release: Release }) {
  return (
    <>
      <Readiness record={release} working={release.status.revision ? "Deploying" : "Installing"} />{" "}
      {release.status.drifted && <Badge tone="warning">Drifted</Badge>}
    </>
  );
}

import { request } from "../api/client";
import { ApiError } from "../api/errors";
import {
  ClusterNameIsFreeDocument,
  PlanDocument,
  type ClusterIn,
  type PlannedRecordFragment,
} from "../api/generated";
import { Table } from "../lists/Table";
import { Facts } from "../ui/Card";
import { formatValue } from "../ui/format";

/** What creating the cluster would do. Nothing is stored. */
export async function planCluster(cluster: ClusterIn): Promise<PlannedRecordFragment> {
  // Applying a taken name would plan an update of that cluster.
  const { name } = await request(ClusterNameIsFreeDocument, { name: cluster.metadata.name });
  if (!name.result) {
    const suggestion = name.suggestedNames[0] ? ` Try ${name.suggestedNames[0]}.` : "";
    throw new ApiError(`That name is taken or not valid.${suggestion}`, "ALREADY_EXISTS");
  }
  const { plan } = await request(PlanDocument, { manifest: { ...cluster, kind: "Cluster" } });
  const [record] = plan?.records ?? [];
  if (!record || plan?.violations.length) {
    throw new ApiError("The cluster was refused.", "BAD_INPUT", plan?.violations);
  }
  return record;
}

function reveal(element: HTMLElement | null) {
  element?.scrollIntoView({ block: "start" });
}

export function Plan({ plan }: { plan: PlannedRecordFragment }) {
  const settings = plan.changes.map(
    ({ path, after, redacted }) => [path, redacted ? "Hidden" : formatValue(after)] as const,
  );
  return (
    <section className="plan" aria-label="Plan" ref={reveal}>
      <h3>Plan</h3>
      <p role="status">
        Nothing has been created yet.{" "}
        {plan.cloudResources.length > 0
          ? "These will be made in your cloud account:"
          : `${plan.name} needs no cloud resources.`}
      </p>
      {plan.cloudResources.length > 0 && (
        <Table
          label="Cloud resources"
          rows={plan.cloudResources}
          rowKey={(row) => JSON.stringify(row)}
          columns={[
            { title: "Resource", cell: ({ count, type }) => `${count} × ${type}` },
            { title: "Region", look: "minor", cell: ({ region }) => region },
            { title: "Purpose", look: "prose", cell: ({ description }) => description },
          ]}
        />
      )}
      {settings.length > 0 && (
        <details>
          <summary>Settings, with defaults</summary>
          <Facts facts={Object.fromEntries(settings)} />
        </details>
      )}
    </section>
  );
}

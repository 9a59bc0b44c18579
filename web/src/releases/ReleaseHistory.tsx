import { mutate } from "../api/client";
import { RollBackReleaseDocument, type ReleaseDetailsFragment } from "../api/generated";
import { DestructiveButton } from "../forms/DestructiveButton";
import { Table } from "../lists/Table";
import { Phase } from "../ui/Badge";
import { Card } from "../ui/Card";
import { Empty } from "../ui/states";
import { Time } from "../ui/Time";

export function ReleaseHistory({ release }: { release: ReleaseDetailsFragment }) {
  const { clusterName } = release;
  const { name } = release.metadata;
  const revisions = release.history.toSorted((a, b) => b.revision - a.revision);
  return (
    <Card title="History">
      {revisions.length === 0 ? (
        <Empty>No revision yet. The steps above say what the first one waits for.</Empty>
      ) : (
        <Table
          label="Revisions"
          rows={revisions}
          rowKey={({ revision }) => revision}
          columns={[
            { title: "Revision", cell: ({ revision }) => revision },
            { title: "Status", cell: ({ status }) => <Phase phase={status} /> },
            { title: "Chart", cell: ({ chartVersion }) => chartVersion },
            { title: "App", look: "minor", cell: ({ appVersion }) => appVersion },
            {
              title: "When",
              look: "minor",
              cell: ({ updated }) => updated && <Time at={updated} />,
            },
            { title: "Description", look: "prose", cell: ({ description }) => description },
            {
              title: "Actions",
              look: "controls",
              cell: ({ revision, hasWorked, chartVersion }) =>
                revision !== revisions[0]?.revision &&
                hasWorked !== false && (
                  <DestructiveButton
                    label="Roll back"
                    subject={`to revision ${revision}`}
                    look="link"
                    name={name}
                    consequence={`The chart goes back to ${chartVersion}, and that revision’s values replace the present ones.`}
                    action={() => mutate(RollBackReleaseDocument, { clusterName, name, revision })}
                  />
                ),
            },
          ]}
        />
      )}
    </Card>
  );
}

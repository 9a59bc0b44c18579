import { mutate } from "../api/client";
import {
  CreateDomainDocument,
  DeleteDomainDocument,
  DomainsDocument,
  UpdateDomainDocument,
  type DomainFragment,
} from "../api/generated";
import { topicsOf } from "../api/live";
import { GrantedIn } from "../api/session";
import { ClusterField } from "../clusters/ClusterField";
import { DestructiveButton } from "../forms/DestructiveButton";
import { DialogButton } from "../forms/Dialog";
import { TextField } from "../forms/fields";
import { Form } from "../forms/Form";
import type { FormValues } from "../forms/FormValues";
import { cluster, created } from "../lists/columns";
import { RecordList } from "../lists/RecordList";

export function DomainList() {
  return (
    <RecordList
      title="Domains"
      id="domains"
      operation={DomainsDocument}
      scope={{}}
      topics={topicsOf(["DomainEntry"])}
      defaultSort="domainName"
      empty="No domains yet. The hosts of Ingresses appear by themselves, and members can add others."
      actions={
        <GrantedIn value={{}}>
          <DialogButton label="Add domain" look="primary">
            <DomainForm />
          </DialogButton>
        </GrantedIn>
      }
      columns={[
        {
          title: "Domain",
          orderBy: "domainName",
          cell: ({ domainName, displayName }) => (
            <>
              {domainName}
              {displayName !== domainName && <span className="aside"> {displayName}</span>}
            </>
          ),
        },
        cluster,
        {
          title: "Source",
          look: "minor",
          cell: ({ ingresses }) =>
            ingresses.length ? `Ingress ${ingresses.join(", ")}` : "Added by hand",
        },
        created,
        {
          title: "Actions",
          look: "controls",
          cell: (row) => row.ingresses.length === 0 && <DomainActions domain={row} />,
        },
      ]}
    />
  );
}

function DomainActions({ domain }: { domain: DomainFragment }) {
  const name = domain.domainName;
  return (
    <GrantedIn value={{ clusterName: domain.clusterName }}>
      <DialogButton label="Edit" subject={name} look="link">
        <DomainForm stored={domain} />
      </DialogButton>
      <DestructiveButton
        label="Delete"
        name={name}
        consequence="The entry goes. No DNS record changes."
        action={() => mutate(DeleteDomainDocument, { name })}
      />
    </GrantedIn>
  );
}

function DomainForm({ stored }: { stored?: DomainFragment }) {
  function save(values: FormValues) {
    const domainName = stored?.domainName ?? values.text("domainName");
    const domain = {
      domainName,
      clusterName: values.text("clusterName"),
      displayName: values.optional("displayName") ?? domainName,
    };
    return stored
      ? mutate(UpdateDomainDocument, { domain })
      : mutate(CreateDomainDocument, { domain });
  }
  return (
    <Form submit="Save" action={save}>
      {!stored && (
        <TextField
          name="domainName"
          label="Domain"
          required
          placeholder="shop.example.com"
          hint="The entry says which cluster serves it, and creates no DNS record."
        />
      )}
      <ClusterField name="clusterName" label="Cluster" defaultValue={stored?.clusterName} />
      <TextField
        name="displayName"
        label="Display name"
        hint="Optional."
        defaultValue={stored?.displayName}
      />
    </Form>
  );
}

import { ClusterNamesDocument } from "../api/generated";
import { useQuery } from "../api/useQuery";
import { SelectField, type SelectProps } from "../forms/fields";
import { Loaded } from "../ui/states";

/** `none` labels the choice of no cluster, and makes the field optional. */
export function ClusterField({ none, ...rest }: SelectProps & { none?: string }) {
  return (
    <Loaded query={useQuery(ClusterNamesDocument, {})}>
      {({ managed, attached }) => {
        const edges = [...(managed?.edges ?? []), ...(attached?.edges ?? [])];
        const names = edges.map(({ node }) => node.metadata.name).sort();
        const blank = none ?? (names.length ? "Choose…" : "Attach or create a cluster first");
        return <SelectField required={!none} options={[["", blank], ...names]} {...rest} />;
      }}
    </Loaded>
  );
}

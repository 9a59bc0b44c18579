import {
  AwsAccessDocument,
  GcpAccessDocument,
  type AwsAccessQuery,
  type CloudProvider,
} from "../api/generated";
import type { Operation } from "../api/client";
import { useQuery } from "../api/useQuery";
import { Copyable } from "../ui/Copyable";
import { formatValue } from "../ui/format";
import { Loaded, Notice } from "../ui/states";

type Access = Partial<AwsAccessQuery["access"]>;

export function AccessCheck(props: { name: string; provider: CloudProvider; isNew?: boolean }) {
  const check: Operation<{ access: Access }, { name: string }> =
    props.provider === "gcp" ? GcpAccessDocument : AwsAccessDocument;
  const query = useQuery(check, { name: props.name });
  return (
    <>
      {props.isNew && <p>Saved. The credentials cannot be read back.</p>}
      <Loaded query={query}>
        {({ access }) =>
          access.result ? (
            <Notice tone="good">The credentials work, as {access.identity}.</Notice>
          ) : (
            <>
              <Notice tone="bad">{access.reason}</Notice>
              <Stack access={access} />
              <p>
                <button aria-busy={query.isLoading} onClick={query.retry}>
                  Check again
                </button>
              </p>
            </>
          )
        }
      </Loaded>
    </>
  );
}

function Stack({ access: { installationUrl, stackParameters } }: { access: Access }) {
  const parameters = Object.entries(stackParameters ?? {}).map(
    ([name, value]) => `${name}=${formatValue(value)}`,
  );
  return (
    <>
      {installationUrl && (
        <p>
          <a href={installationUrl} target="_blank" rel="noreferrer">
            Create the stack in CloudFormation
          </a>
          . If it makes keys, enter them with the secret’s <strong>Replace</strong> button.
        </p>
      )}
      {parameters.length > 0 && <Copyable label="Stack parameters" text={parameters.join("\n")} />}
    </>
  );
}

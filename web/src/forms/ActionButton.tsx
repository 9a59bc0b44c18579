import { useState } from "react";
import { ApiError } from "../api/errors";
import { useHasRole } from "../api/session";
import { Notice } from "../ui/states";
import { Dialog } from "./Dialog";

interface Props {
  label: string;
  action: () => Promise<unknown>;
}

/** A button for a member's action that needs no form or confirmation. */
export function ActionButton({ label, action }: Props) {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<ApiError>();
  if (!useHasRole("member")) return null;

  function run() {
    if (isBusy) return;
    setBusy(true);
    action()
      .catch((thrown) => setError(ApiError.from(thrown)))
      .finally(() => setBusy(false));
  }

  return (
    <>
      <button aria-busy={isBusy} onClick={run}>
        {label}
      </button>
      {error && (
        <Dialog title={label} onClose={() => setError(undefined)}>
          <Notice tone="bad">{error.message}</Notice>
        </Dialog>
      )}
    </>
  );
}

import { useState } from "react";
import { ApiError } from "../api/errors";
import type { Role } from "../api/generated";
import { useHasRole } from "../api/session";
import { Notice } from "../ui/states";
import { Dialog } from "./Dialog";

interface Props {
  label: string;
  needs?: Role;
  action: () => Promise<unknown>;
}

/** For an action that asks no questions. */
export function ActionButton({ label, needs = "member", action }: Props) {
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState<ApiError>();
  if (!useHasRole(needs)) return null;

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

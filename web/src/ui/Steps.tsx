import type { StepFragment } from "../api/generated";
import type { Tone } from "./Badge";
import { Message } from "./Message";
import { Empty } from "./states";

export interface Check {
  state: string;
  message: string;
  error: string;
}

const WAITING: [Tone, string] = ["idle", "Waiting"];
const STATES: Record<string, [Tone, string]> = {
  "under-reconcilation": ["busy", "Running"],
  "errored-during-reconcilation": ["bad", "Failed"],
  "finished-reconcilation": ["good", "Done"],
};

/** A record's checks, in the order in which the server works through them. */
export function Steps(status: { checkList: StepFragment[]; checks: Record<string, unknown> }) {
  const steps = status.checkList.filter(({ hide }) => !hide);
  if (steps.length === 0)
    return <Empty>Queued. The steps appear as the server starts on it.</Empty>;
  return (
    <ol className="steps">
      {steps.map(({ name, title }) => {
        const check = status.checks[name] as Check | undefined;
        const [tone, label] = STATES[check?.state ?? ""] ?? WAITING;
        return (
          <li key={name} className={tone}>
            <span className="mark" role="img" aria-label={label} />
            <span>{title}</span>
            {check?.error ? (
              <pre>{check.error}</pre>
            ) : (
              <span className="muted">
                <Message text={check?.message} />
              </span>
            )}
          </li>
        );
      })}
    </ol>
  );
}

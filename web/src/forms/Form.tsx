import { createContext, use, useEffect, useRef, useState, type ReactNode } from "react";
import { ApiError } from "../api/errors";
import { Notice } from "../ui/states";
import { CloseDialog } from "./Dialog";
import { FormValues } from "./FormValues";
import { NO_FAULTS, placeViolations } from "./violations";

export const FieldFaults = createContext(NO_FAULTS.byField);

interface Props {
  /** The button's label. */
  submit: string;
  action: (values: FormValues) => Promise<unknown>;
  /** For a form with a next step. Any other closes its dialog once it has worked. */
  staysOpen?: boolean;
  isDangerous?: boolean;
  isDisabled?: boolean;
  onChange?: () => void;
  children: ReactNode;
}

export function Form(props: Props) {
  const close = use(CloseDialog);
  const element = useRef<HTMLFormElement>(null);
  const [faults, setFaults] = useState(NO_FAULTS);
  const [isBusy, setBusy] = useState(false);

  useEffect(() => {
    const refused = element.current?.querySelectorAll<HTMLElement>("[aria-invalid=true]") ?? [];
    for (const field of refused) field.closest("details")?.setAttribute("open", "");
    refused[0]?.focus();
  }, [faults]);

  async function send(form: HTMLFormElement) {
    const data = new FormData(form);
    setBusy(true);
    setFaults(NO_FAULTS);
    try {
      await props.action(new FormValues(data));
      if (!props.staysOpen) close?.();
    } catch (error) {
      const fields = [...form.querySelectorAll<HTMLInputElement>("[name]")].map(({ name }) => name);
      setFaults(placeViolations(ApiError.from(error), fields));
    } finally {
      setBusy(false);
    }
  }

  return (
    // With `post`, not even a submission by the browser itself puts a secret into the URL.
    <form
      ref={element}
      method="post"
      autoComplete="off"
      spellCheck={false}
      onChange={props.onChange}
      onSubmit={(event) => {
        event.preventDefault();
        if (!isBusy) void send(event.currentTarget);
      }}
    >
      <FieldFaults value={faults.byField}>{props.children}</FieldFaults>
      <div className="form-footer">
        {faults.general.length > 0 && <Notice tone="bad">{faults.general.join("\n")}</Notice>}
        {close && (
          <button type="button" onClick={close}>
            Cancel
          </button>
        )}
        <button
          className={props.isDangerous ? "danger" : "primary"}
          disabled={props.isDisabled}
          aria-busy={isBusy}
        >
          {props.submit}
        </button>
      </div>
    </form>
  );
}

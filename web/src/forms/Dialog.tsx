import { createContext, useEffect, useId, useRef, useState, type ReactNode } from "react";
import { createPortal } from "react-dom";
import type { Role } from "../api/generated";
import { useHasRole } from "../api/session";

export const CloseDialog = createContext<(() => void) | undefined>(undefined);

export function Dialog(props: { title: string; onClose: () => void; children: ReactNode }) {
  const [dialog, setDialog] = useState<HTMLDialogElement | null>(null);
  const body = useRef<HTMLDivElement>(null);
  const titleId = useId();
  const close = () => dialog?.close();

  useEffect(() => {
    dialog?.showModal();
    body.current?.querySelector<HTMLElement>("input, select, textarea")?.focus();
  }, [dialog]);

  return createPortal(
    <dialog ref={setDialog} aria-labelledby={titleId} onClose={props.onClose}>
      <div className="dialog-header">
        <h2 id={titleId}>{props.title}</h2>
        <button aria-label="Close" onClick={close}>
          ×
        </button>
      </div>
      <div className="dialog-body" ref={body}>
        <CloseDialog value={close}>{props.children}</CloseDialog>
      </div>
    </dialog>,
    document.body,
  );
}

export interface DialogButtonProps {
  label: string;
  /** What the button acts on, for the dialog's title and for screen readers. */
  subject?: string;
  look?: "primary" | "link" | "link destructive" | "destructive";
  needs?: Role;
  children: ReactNode;
}

/** Hidden from users without the role. Closing the dialog discards what was typed. */
export function DialogButton({
  label,
  subject,
  look,
  needs = "member",
  children,
}: DialogButtonProps) {
  const [isOpen, setOpen] = useState(false);
  const title = subject ? `${label} ${subject}` : label;
  if (!useHasRole(needs)) return null;
  return (
    <>
      <button className={look} aria-label={title} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          {children}
        </Dialog>
      )}
    </>
  );
}

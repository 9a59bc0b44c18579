import { useRef, useState } from "react";

export function Copyable({ label, text }: { label: string; text: string }) {
  const block = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState<string>();

  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // Pages on plain http have no clipboard.
      if (block.current) getSelection()?.selectAllChildren(block.current);
      setOutcome("Selected");
    }
  }

  return (
    <div className="copyable" role="group" aria-label={label}>
      <span>{label}</span>
      <button type="button" className="link" aria-live="polite" onClick={() => void copy()}>
        {outcome ?? "Copy"}
      </button>
      <pre ref={block}>{text}</pre>
    </div>
  );
}

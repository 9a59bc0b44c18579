const QUOTED = /`([^`\n]+)`/;

/** A server message, with backticked parts shown as code. It is never parsed as HTML. */
export function Message({ text }: { text?: string | null }) {
  return (text ?? "")
    .split(QUOTED)
    .map((part, place) => (place % 2 ? <code key={place}>{part}</code> : part));
}

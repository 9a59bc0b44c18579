const QUOTED = /`([^`\n]+)`/;

/** The server's words, with what they quote in backticks as code. All of it stays text. */
export function Message({ text }: { text?: string | null }) {
  return (text ?? "")
    .split(QUOTED)
    .map((part, place) => (place % 2 ? <code key={place}>{part}</code> : part));
}

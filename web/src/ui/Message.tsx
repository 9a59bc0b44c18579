import { useHasRole } from "../api/session";

const QUOTED = /`([^`\n]+)`/;
/** The server adds this where it keeps Helm's own words from viewers. */
const FOR_MEMBERS = /Members can read more in the check `[^`]+`\.$/;

/** The server's words, with what they quote in backticks as code. All of it stays text. */
export function Message({ text }: { text?: string | null }) {
  const pointer = useHasRole("member") ? "The release’s page has more." : "Members can read more.";
  return (text ?? "")
    .replace(FOR_MEMBERS, pointer)
    .split(QUOTED)
    .map((part, place) => (place % 2 ? <code key={place}>{part}</code> : part));
}

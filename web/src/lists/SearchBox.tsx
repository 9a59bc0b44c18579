import { useEffect, useRef } from "react";

const TYPING_PAUSE_MS = 250;

interface Props {
  label: string;
  value: string;
  onSearch: (text: string) => void;
}

export function SearchBox({ label, value, onSearch }: Props) {
  const input = useRef<HTMLInputElement>(null);
  const pending = useRef<number>(undefined);

  useEffect(() => () => clearTimeout(pending.current), []);
  useEffect(() => {
    // The URL also changes by the Back button, but must not undo what is being typed.
    if (input.current && pending.current === undefined) input.current.value = value;
  }, [value]);

  function searchSoon(text: string) {
    clearTimeout(pending.current);
    pending.current = setTimeout(() => {
      pending.current = undefined;
      onSearch(text);
    }, TYPING_PAUSE_MS);
  }

  return (
    <input
      ref={input}
      type="search"
      aria-label={label}
      placeholder={label}
      autoCapitalize="none"
      spellCheck={false}
      onChange={(event) => searchSoon(event.target.value)}
    />
  );
}

import { Store, useStore } from "../api/store";

const UNITS = [
  ["d", 86_400],
  ["h", 3_600],
  ["min", 60],
] as const;

const clock = new Store(Date.now());
setInterval(() => clock.set(Date.now()), 10_000);

function relative(seconds: number, isDeadline: boolean) {
  const distance = Math.abs(seconds);
  const unit = UNITS.find(([, size]) => distance >= (size === 60 ? size : 2 * size));
  if (!unit) return isDeadline && seconds > 0 ? "in under a minute" : "just now";
  const amount = `${Math.round(distance / unit[1])} ${unit[0]}`;
  return seconds > 0 ? `in ${amount}` : `${amount} ago`;
}

export function Time({ at, isDeadline = false }: { at: string; isDeadline?: boolean }) {
  const seconds = (Date.parse(at) - useStore(clock)) / 1000;
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {relative(seconds, isDeadline)}
    </time>
  );
}

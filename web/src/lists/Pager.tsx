import type { PagingFragment } from "../api/generated";
import { OptionList } from "../forms/fields";
import { formatCount } from "../ui/format";
import { END, PAGE_SIZES, type ListState } from "./useListState";

interface Props {
  list: ListState;
  pageInfo: PagingFragment;
  shown: number;
  total: number;
}

export function Pager({ list, pageInfo, shown, total }: Props) {
  if (shown === total && total <= Math.min(...PAGE_SIZES)) return null;
  const moves: [string, boolean, Record<string, string>][] = [
    ["First", pageInfo.hasPreviousPage, {}],
    ["Previous", pageInfo.hasPreviousPage, { before: pageInfo.startCursor ?? "" }],
    ["Next", pageInfo.hasNextPage, { after: pageInfo.endCursor ?? "" }],
    ["Last", pageInfo.hasNextPage, { before: END }],
  ];
  return (
    <div className="pager">
      <span className="muted">
        {formatCount(shown)} of {formatCount(total)}
      </span>
      <select
        aria-label="Page size"
        value={list.size}
        onChange={(event) => list.set({ size: event.target.value })}
      >
        <OptionList options={PAGE_SIZES.map((size) => [`${size}`, `${size} a page`])} />
      </select>
      <div className="actions">
        {moves.map(([label, isPossible, place]) => (
          <button key={label} disabled={!isPossible} onClick={() => list.set(place)}>
            {label}
          </button>
        ))}
      </div>
    </div>
  );
}

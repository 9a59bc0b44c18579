import type { ReactNode } from "react";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** The server's name for this column's order. */
  orderBy?: string;
  /** `minor` columns are left out on a phone, `prose` wraps, and `controls` holds buttons. */
  look?: "minor" | "prose" | "controls";
}

export interface Sort {
  orderBy: string;
  isDescending: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  rowKey: (row: Row) => string | number;
  /** `false` stands for a column that this page leaves out. */
  columns: (Column<Row> | false)[];
  sort?: Sort;
  onSort?: (sort: Sort) => void;
  isLoading?: boolean;
}

export function Table<Row>({ label, rows, rowKey, sort, onSort, isLoading, ...props }: Props<Row>) {
  const columns = props.columns.filter((column) => column !== false);
  return (
    <div className="table" role="group" aria-label={label} aria-busy={isLoading} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading key={column.title} column={column} sort={sort} onSort={onSort} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>
              {columns.map(({ title, cell, look }) => (
                <td key={title} className={look}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Heading<Row>({
  column,
  sort,
  onSort,
}: { column: Column<Row> } & Pick<Props<Row>, "sort" | "onSort">) {
  const { title, orderBy, look } = column;
  const direction = sort?.isDescending ? "descending" : "ascending";
  const order = orderBy && orderBy === sort?.orderBy ? direction : undefined;
  return (
    <th scope="col" className={look} aria-sort={order}>
      {orderBy && onSort ? (
        <button onClick={() => onSort({ orderBy, isDescending: order === "ascending" })}>
          {title}
        </button>
      ) : (
        <span className={look === "controls" ? "unseen" : undefined}>{title}</span>
      )}
    </th>
  );
}

import type { ReactNode } from "react";
import type { Operation } from "../api/client";
import type { PagingFragment } from "../api/generated";
import type { Topic } from "../api/live";
import { useHasRole } from "../api/session";
import { useQuery } from "../api/useQuery";
import { OptionList, type Options } from "../forms/fields";
import { Card } from "../ui/Card";
import { Empty, Loaded } from "../ui/states";
import { GraphiqlLink } from "./GraphiqlLink";
import { Pager } from "./Pager";
import { SearchBox } from "./SearchBox";
import { StaleNotice } from "./StaleNotice";
import { Table, type Column } from "./Table";
import { containing, equalTo, useListState, type ListState } from "./useListState";

/** Every list's query names its connection `list`. */
interface ListAnswer<Row> {
  list: {
    totalCount: number;
    staleClusters?: string[];
    pageInfo: PagingFragment;
    edges: { node: Row }[];
  } | null;
}

/** An exact match on one field of the search: chosen from `options`, or else typed. */
interface Filter<Name> {
  name: Name;
  label: string;
  options?: Options;
}

type SearchField<Variables extends { search?: unknown }> = keyof NonNullable<Variables["search"]> &
  string;

interface Props<Row, Variables extends { search?: unknown }> {
  title: string;
  /** The prefix of its parameters in the URL. */
  id: string;
  operation: Operation<ListAnswer<Row>, Variables>;
  /** The variables that do not come from the URL. */
  scope: NoInfer<Variables>;
  topics: Topic[];
  columns: (Column<NoInfer<Row>> | false)[];
  /** The field that the search box matches, if not `text`. */
  searchBy?: SearchField<Variables>;
  filters?: Filter<SearchField<Variables>>[];
  /** An `orderBy`, after a minus if descending. */
  defaultSort?: string;
  /** What to do when there is nothing yet. */
  empty: ReactNode;
  actions?: ReactNode;
}

export function RecordList<Row extends { id: string }, Variables extends { search?: unknown }>(
  props: Props<Row, Variables>,
) {
  const { title, operation, scope, filters = [] } = props;
  const list = useListState(props.id, props.defaultSort ?? "metadata.name");
  const search = { ...(scope.search ?? {}), ...searchOf(list, props.searchBy ?? "text", filters) };
  const variables = { ...scope, search, pagination: list.pagination };
  const query = useQuery(operation, variables, props.topics);
  const page = query.data?.list;
  const rows = page?.edges.map(({ node }) => node) ?? [];
  const empty = useHasRole("viewer") ? props.empty : "Your grants show none here.";
  const reset = (
    <button className="link" onClick={list.reset}>
      Show all
    </button>
  );

  return (
    <Card title={title} count={page?.totalCount} actions={props.actions}>
      <div className="toolbar">
        {(rows.length > 0 || list.isChanged || query.isLoading) && (
          <>
            <SearchBox
              label="Search by name"
              value={list.get("q")}
              onSearch={(q) => list.set({ q }, { replace: true })}
            />
            {filters.map((filter) => (
              <FilterControl key={filter.name} filter={filter} list={list} />
            ))}
          </>
        )}
        <GraphiqlLink query={operation.toString()} variables={variables} />
      </div>
      <StaleNotice clusters={page?.staleClusters ?? []} />
      <Loaded query={query}>
        {() =>
          page && rows.length > 0 ? (
            <>
              <Table
                label={`Table of ${title}`}
                rows={rows}
                rowKey={({ id }) => id}
                columns={props.columns}
                sort={list.sort}
                onSort={list.sortBy}
                isLoading={query.isLoading}
              />
              <Pager
                list={list}
                pageInfo={page.pageInfo}
                shown={rows.length}
                total={page.totalCount}
              />
            </>
          ) : (
            <Empty>{list.isChanged ? <>Nothing matches. {reset}</> : empty}</Empty>
          )
        }
      </Loaded>
      {query.error?.code === "BAD_INPUT" && (
        <Empty>The address does not fit this list. {reset}</Empty>
      )}
    </Card>
  );
}

function searchOf(list: ListState, textField: string, filters: Filter<string>[]) {
  const text = list.get("q").trim();
  const chosen = filters.filter(({ name }) => list.get(name).trim());
  return {
    ...(text && { [textField]: containing(text) }),
    ...Object.fromEntries(chosen.map(({ name }) => [name, equalTo(operand(name, list.get(name)))])),
  };
}

function operand(field: string, value: string) {
  return field === "isReady" ? value === "true" : value.trim();
}

function FilterControl({ filter, list }: { filter: Filter<string>; list: ListState }) {
  const { name, label, options } = filter;
  if (!options) {
    const search = (text: string) => list.set({ [name]: text }, { replace: true });
    return <SearchBox label={label} value={list.get(name)} onSearch={search} />;
  }
  return (
    <select
      aria-label={label}
      value={list.get(name)}
      onChange={(event) => list.set({ [name]: event.target.value })}
    >
      <OptionList options={[["", `Any ${label.toLowerCase()}`], ...options]} />
    </select>
  );
}

// What relay-compiler reads. Nothing runs this file.
graphql`
  query operationsClustersQuery {
    ...operations_clusters
  }
`;
graphql`
  fragment operations_clusters on Query
  @refetchable(queryName: "MoreClustersQuery")
  @argumentDefinitions(count: { type: "Int", defaultValue: 2 }, cursor: { type: "String" }) {
    list: infra_listAllClusters(
      first: $count
      after: $cursor
      pagination: { orderBy: "metadata.name", sortDirection: DESC }
    ) @connection(key: "operations_list") {
      edges {
        node {
          displayName
          status {
            checkResults {
              name
              state
            }
          }
        }
      }
    }
  }
`;
graphql`
  query operationsClusterQuery($name: String!) {
    owner: infra_getBYOKCluster(name: $name) {
      ...operations_domains
    }
  }
`;
graphql`
  fragment operations_domains on BYOKCluster
  @refetchable(queryName: "EarlierDomainsQuery")
  @argumentDefinitions(count: { type: "Int", defaultValue: 2 }, cursor: { type: "String" }) {
    list: domainEntries(last: $count, before: $cursor) @connection(key: "operations_list") {
      edges {
        node {
          displayName
          cluster {
            displayName
          }
        }
      }
    }
  }
`;
graphql`
  subscription operationsChangesSubscription {
    infra_recordChanges(kind: Pod) {
      recordId
    }
  }
`;

kind: DomainEntry
metadata: {name: shop.example.com}
clusterName: prod

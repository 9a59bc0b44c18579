"""GraphQL operations and sample records."""

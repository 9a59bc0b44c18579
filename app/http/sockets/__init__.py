"""GraphQL over a WebSocket."""

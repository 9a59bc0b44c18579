"""Managing webhooks and their deliveries."""

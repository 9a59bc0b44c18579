"""What a fleet of attached clusters costs one server process."""

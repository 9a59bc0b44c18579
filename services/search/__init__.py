"""Finding records of any kind by name, and counting them by a field."""

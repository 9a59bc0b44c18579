"""The keys that seal secrets in the database."""

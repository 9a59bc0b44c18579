"""Mirror rules, and reading what they have mirrored."""

"""Mirror rules, and the objects of any kind that they have mirrored."""

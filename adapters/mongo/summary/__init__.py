"""The aggregations of the fleet summary."""

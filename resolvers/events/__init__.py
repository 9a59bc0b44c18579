"""The timeline and the fleet summary."""

"""The client, and what it does in elections and outages."""

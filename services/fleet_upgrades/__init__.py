"""Creating, changing and steering fleet upgrades."""

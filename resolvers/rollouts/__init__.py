"""Steering rollouts, and fleet upgrades."""

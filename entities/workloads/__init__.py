"""Deployments, StatefulSets, DaemonSets, Jobs and CronJobs, and the images that they run."""

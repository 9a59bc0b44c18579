"""Fleet releases: one chart, kept on every cluster that matches and rolled out in stages."""

"""Makes a chart's values schemas self-contained, so that Helm opens no file or URL."""

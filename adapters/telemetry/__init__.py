"""What a server tells its operator: metrics, traces, and the request behind a log line.

All of it is the state of one process, like its log. The Prometheus and OpenTelemetry libraries are
loaded only by `exposition` and `traces`, and those only when a setting asks for them.
"""

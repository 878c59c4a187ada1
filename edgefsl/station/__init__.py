"""The station that `watch` and `serve` share: its loop, tracking, readiness, log and sinks."""

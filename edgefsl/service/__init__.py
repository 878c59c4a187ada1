"""The HTTP API, its page, and the delivery of events."""

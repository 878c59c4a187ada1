"""The outputs of a station: the PLC, MQTT, webhooks and more."""

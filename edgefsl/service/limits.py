"""The limits that service.md and cell.md in docs/reference state."""

MEGABYTE = 1_000_000

MAX_BODY_BYTES = 32 * MEGABYTE
MAX_JSON_BYTES = 1 * MEGABYTE
MAX_BODY_SECONDS = 60
MAX_HEADER_SECONDS = 10
MAX_CONNECTIONS = 512
MAX_REQUESTS = 64  # with a body, in progress at once
MAX_HELD_BYTES = 256 * MEGABYTE  # of their bodies together
MAX_PIXELS = 64_000_000
MAX_FORM_FILES = 100
MAX_LABEL_LENGTH = 100
MAX_LISTENERS = 32
MAX_BACKLOG = 1000  # messages that one listener may fall behind
MAX_SERIAL_LENGTH = 200
MAX_PAGE = 10_000  # results
MAX_UNLABELLED = 10_000
MAX_UNDO = 100

"""Keeping users' names and libraries' messages as plain text wherever they are shown."""

import re

# Control characters, line and direction marks, and the stand-ins for bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with an escape such as \\x1b for each character that could steer a terminal."""
    return _UNSAFE.sub(_escape, text)


def one_line(message: object) -> str:
    """A library's message or error, without its line breaks and indents."""
    return " ".join(str(message).split())


def spreadsheet_cell(text: str) -> str:
    """`text` with an apostrophe in front if a spreadsheet would run it as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _escape(match: re.Match[str]) -> str:
    code = ord(match.group())
    if 0xDC80 <= code <= 0xDCFF:
        code -= 0xDC00
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"

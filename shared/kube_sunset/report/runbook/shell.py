"""Text as bash takes it: never as code."""

from kube_sunset.report.text import printable

CONTINUED = " \\\n  "


def quoted(text: str) -> str:
    """Quote even a harmless name, and spell out whatever would not show on the page."""
    if text.isprintable():
        return "'" + text.replace("'", "'\\''") + "'"
    data = text.encode(errors="backslashreplace")
    plain = {*range(0x20, 0x7F)} - {*b"'\\"}
    return "$'" + "".join(chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in data) + "'"


def message(text: str) -> str:
    """Quote text that the script will print, so that it is inert in a terminal too."""
    return quoted(printable(text))


def operand(name: str) -> str:
    """Quote a last argument, which must not pass for an option."""
    return f"-- {quoted(name)}" if name.startswith("-") else quoted(name)

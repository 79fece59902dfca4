"""Money and untrusted text, as every output shows them."""


def printable(text: str) -> str:
    """Spell out line breaks, terminal escapes and direction overrides, such as `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def dollars(amount: float | None) -> str:
    """Show cents only where they matter."""
    if amount is None:
        return "unknown"
    size = round(abs(amount), 2)
    figure = f"{size:,.0f}" if size >= 10 or size == 0 else f"{size:.2f}"
    return f"-${figure}" if amount < 0 and size else f"${figure}"


def dollars_an_hour(amount: float) -> str:
    """Hourly prices are small, so cents always matter, and a tenth of one may."""
    size = abs(amount)
    return f"{'-' * (amount < 0)}${size:,.{3 if 0 < size < 0.1 else 2}f}"

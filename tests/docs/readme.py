"""Renews the README's sample output and screenshot: `python -m tests.docs.readme`."""

import os
import re
import subprocess
import sys

from playwright.sync_api import sync_playwright

from tests.support.data import ROOT
from tests.support.tools import chromium

README = ROOT / "README.md"
_SAMPLE_OUTPUT = re.compile(r"(?<=```text\n).*?(?=```)", re.DOTALL)
# How many lines to show of the bill, the levers and the plan.
_LINES = (None, None, 4)


def _demo(*flags):
    command = [sys.executable, "-m", "kube_sunset", "demo", *flags]
    environment = os.environ | {"COLUMNS": "110"}
    return subprocess.check_output(command, env=environment, encoding="utf-8")


def _excerpt(table):
    sections = [section.splitlines() for section in table.split("\n\n")]
    kept = [
        [*lines[:count], *["..."] * bool(count)]
        for lines, count in zip(sections, _LINES, strict=False)
    ]
    return "\n\n".join(map("\n".join, kept)) + "\n"


def main():
    excerpt = _excerpt(_demo())
    text = _SAMPLE_OUTPUT.sub(lambda _: excerpt, README.read_text(encoding="utf-8"), count=1)
    README.write_text(text, encoding="utf-8")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.set_content(_demo("-o", "html"))
        page.screenshot(path=ROOT / "docs/images/report.png")


if __name__ == "__main__":
    main()

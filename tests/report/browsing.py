"""What a reader would see of a page that is open in the browser."""

from io import BytesIO

from pypdf import PdfReader

PHONE = {"viewport": {"width": 320, "height": 640}}
_CUT_OFF = """() => {
  for (const each of document.querySelectorAll("details")) each.open = true;
  const width = document.documentElement.clientWidth;
  return [...document.querySelectorAll("body *:not(option, svg *, .box, .box *)")]
    .filter((each) => each.checkVisibility())
    .filter((each) => {
      const { left, right } = each.getBoundingClientRect();
      const overflows = each.clientWidth && each.scrollWidth > each.clientWidth + 1;
      return left < 0 || right > width || (overflows && !each.matches("select"));
    })
    .map((each) => each.outerHTML.slice(0, 120));
}"""
_FOCUS_IS_VISIBLE = """() => {
  const focused = document.activeElement;
  const { x, y, width, height } = focused.getClientRects()[0];
  const onTop = document.elementFromPoint(x + width / 2, y + height / 2);
  return focused.contains(onTop) && getComputedStyle(focused).outlineStyle === "solid";
}"""


def column(page, section, number):
    return page.locator(f"#{section} tbody tr:visible td:nth-child({number})")


def cut_off(page):
    """Unfold everything, and return the elements that reach past the screen or their own box."""
    return page.evaluate(_CUT_OFF)


def focus_is_visible(page):
    return page.evaluate(_FOCUS_IS_VISIBLE)


def printed(page):
    """Return the text of the printed pages, less white space, since lines break anywhere."""
    pages = PdfReader(BytesIO(page.pdf(format="A4"))).pages
    return squeezed("".join(each.extract_text() for each in pages))


def squeezed(text):
    return "".join(text.replace("\ufb01", "fi").replace("\ufb02", "fl").split())

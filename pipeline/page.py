"""The frame of every HTML report. A page needs no network, and runs no script."""

from collections.abc import Iterable
from html import escape

_FRAME = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
  body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; }}
  body {{ padding: 0 1rem; color: #1f2328; }}
  section {{ margin: 1.25rem 0; overflow-x: auto; }}
  .passed, .failed {{ border-left: 4px solid #1a7f37; padding: 0 1rem; }}
  .failed {{ border-color: #cf222e; }}
  h2 {{ font-size: 1rem; margin: 0; }}
  p {{ margin: 0; }}
  table {{ border-collapse: collapse; margin-top: 0.5rem; }}
  td, th {{ padding: 0.2rem 0.6rem; border: 1px solid #d0d7de; text-align: left; }}
  table {{ font-size: 0.875rem; font-variant-numeric: tabular-nums; }}
  svg {{ width: 100%; font-size: 12px; fill: #59636e; }}
  .span {{ width: 110px; }}
  rect {{ fill: #3b75c4; }}
</style>
<h1>{title}</h1>
{sections}
</html>
"""


def page(title: str, sections: Iterable[str]) -> str:
    """`title` is text, and `sections` are HTML."""
    return _FRAME.format(title=escape(title), sections="\n".join(sections))

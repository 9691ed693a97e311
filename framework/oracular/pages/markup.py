"""A report as HTML. It is built as a tree of elements, so that no text can become markup."""

import base64
from importlib import resources
from xml.etree.ElementTree import Element, SubElement, tostring

from oracular.pages import drawing
from oracular.pages.content import Content, Panel, Table, printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_ROWS_UNFOLDED = 12


def document(report: Content) -> str:
    """Return a report as a complete HTML page."""
    page = Element("html", lang="en")
    head = SubElement(page, "head")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    _add(head, "title", report.title)
    head.append(_style())
    SubElement(page, "body").append(_article(report))
    return f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n"


def fragment(report: Content) -> str:
    """Return a report as HTML for a notebook's cell, with styles that affect nothing outside it."""
    return "".join(
        tostring(each, "unicode", method="html") for each in (_style(), _article(report))
    )


def _style() -> Element:
    style = Element("style")
    style.text = resources.files("oracular.pages").joinpath("page.css").read_text("utf-8")
    return style


def _article(report: Content) -> Element:
    # A notebook would typeset whatever lies between two dollar signs, but for these two classes.
    article = Element("article", {"class": "oracular-report tex2jax_ignore mathjax_ignore"})
    _add(article, "h1", report.title)
    if report.statements:
        lead = SubElement(article, "section", {"class": "lead"})
        for statement in report.statements:
            _add(lead, "p", statement)
    if report.notes:
        notes = SubElement(article, "ul")
        for note in report.notes:
            _add(notes, "li", note)
    SubElement(article, "section", {"class": "panels"}).extend(map(_figure, report.panels.values()))
    article.extend(map(_table, report.tables))
    return article


def _figure(panel: Panel) -> Element:
    picture = base64.b64encode(drawing.picture(drawing.figure_of([panel]), "svg")).decode()
    figure, described = Element("figure"), f"{panel.title}: {panel.y_label} by {panel.x_label}"
    SubElement(figure, "img", src=f"data:image/svg+xml;base64,{picture}", alt=printable(described))
    if panel.caption:
        _add(figure, "figcaption", panel.caption)
    return figure


def _table(table: Table) -> Element:
    section = Element("section")
    _add(section, "h2", table.title)
    frame = SubElement(section, "div", {"class": "rows"})
    if len(table.rows) > _MOST_ROWS_UNFOLDED:
        frame.attrib |= {"class": "rows long", "tabindex": "0"}
    grid = SubElement(frame, "table")
    kinds = [
        "text" if any(isinstance(row[at], str) for row in table.rows) else "number"
        for at in range(len(table.header))
    ]
    header, body = SubElement(SubElement(grid, "thead"), "tr"), SubElement(grid, "tbody")
    for name, kind in zip(table.header, kinds, strict=True):
        _add(header, "th", name).set("class", kind)
    for row in table.rows:
        line = SubElement(body, "tr")
        for cell, kind in zip(row, kinds, strict=True):
            _add(line, "td", table.shown(cell)).set("class", kind)
    return section


def _add(parent: Element, tag: str, text: str) -> Element:
    child = SubElement(parent, tag)
    child.text = printable(text)
    return child

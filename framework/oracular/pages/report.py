"""What is said and shown about a result, and the forms that it can take."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from oracular.errors import InputError, unknown
from oracular.files import write_atomically
from oracular.pages.content import Content

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "html"
_FORMATS = (PAGE, "png", "svg", "pdf")


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for."""
    if (suffix := Path(path).suffix.lower().removeprefix(".")) not in _FORMATS:
        raise InputError(f"cannot write {path}: its name must end in .html, .png, .svg or .pdf")
    return suffix


@attrs.frozen
class Report(Content):
    """A result in words, tables and pictures, to save as a page or a figure."""

    def only(self, *names: str) -> "Report":
        """Return the same report with only the panels of these names, in this order."""
        for name in names:
            if name not in self.panels:
                raise unknown("panel of this report", name, self.panels)
        return attrs.evolve(self, panels={name: self.panels[name] for name in names})

    def figure(self) -> "Figure":
        """The panels on a matplotlib figure, to restyle or to save."""
        from oracular.pages import drawing

        if not self.panels:
            raise InputError("there is no figure to draw for this result: ask for an .html page")
        return drawing.figure_of(list(self.panels.values()), self.title)

    def html(self) -> str:
        """One page, which runs no script and needs no other file."""
        from oracular.pages import markup

        return markup.document(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page or the figure to `path`, which ends in .html, .png, .svg or .pdf."""
        from oracular.pages import drawing

        form = format_of(path)
        content = self.html().encode() if form == PAGE else drawing.picture(self.figure(), form)
        write_atomically(path, content)

    def summary(self) -> dict[str, Any]:
        """The words, as plain JSON values."""
        return {
            "title": self.title,
            "statements": list(self.statements),
            "panels": {
                name: {"title": panel.title, "caption": panel.caption}
                for name, panel in self.panels.items()
            },
            "notes": list(self.notes),
        }

    def _repr_html_(self) -> str:
        from oracular.pages import markup

        return markup.fragment(self)

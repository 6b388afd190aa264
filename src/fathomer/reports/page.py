"""Self-contained HTML pages, which open offline and can load nothing."""

import base64
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from fathomer.core.arrays import Array
from fathomer.core.progress import command_line
from fathomer.io.files import output_folder, replacing
from fathomer.io.images import encode_image
from fathomer.reports.table import Table, cell_text


def data_url(image: Array, suffix: str = ".jpg") -> str:
    """An image as a URL that holds it."""
    kind = "jpeg" if suffix == ".jpg" else "png"
    return f"data:image/{kind};base64,{base64.b64encode(encode_image(image, suffix)).decode()}"


@dataclass
class Report:
    """A page under construction. All text is escaped."""

    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def verdict(self, text: str, good: bool | None = None) -> Self:
        """Add the conclusion, or a warning, in a plain sentence. It is green if `good`, red if not, and else grey."""
        self.blocks.append({"verdict": text, "tone": {True: "good", False: "bad", None: ""}[good]})
        return self

    def text(self, text: str) -> Self:
        """Add a paragraph."""
        self.blocks.append({"text": text})
        return self

    def code(self, text: str) -> Self:
        """Add preformatted lines."""
        self.blocks.append({"code": text})
        return self

    def tables(self, *tables: Table) -> Self:
        """Add tables."""
        self.blocks += [{"table": table} for table in tables]
        return self

    def picture(self, title: str, *images: Array) -> Self:
        """Add pictures under a heading, side by side where there is room. A click shows one at its full size."""
        self.blocks.append({"title": title, "pictures": [data_url(image) for image in images]})
        return self

    def widget(self, title: str, script: Path, data: dict[str, Any]) -> Self:
        """Add an interactive part: `script` is the body of a function of `root` and `data`.

        It draws charts with `plot` (see plot.js), which keeps the toolbar to buttons that upload nothing. Plotly
        weighs 5 MB, and is left out of a page on which no script calls `plot`.
        """
        self.blocks.append({"title": title, "script": script.read_text(encoding="utf-8"), "data": data})
        return self

    def write(self, path: Path) -> Path:
        """Write the page, and return where."""
        import jinja2

        environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        environment.filters["cell"] = cell_text
        plotly = _plotly_source() if any("plot(" in block.get("script", "") for block in self.blocks) else ""
        page = environment.get_template("page.html").render(report=self, plotly=plotly, command=command_line.get())
        output_folder(path.parent)
        with replacing(path) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
        return path


def _plotly_source() -> str:
    spec = find_spec("plotly")  # only its JavaScript is needed, and importing the package is slow
    assert spec is not None and spec.origin is not None
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")

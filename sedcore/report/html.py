"""The templates of every report."""

from pathlib import Path
from typing import Any

import jinja2

from sedcore.files import write_text
from sedcore.metrics.counts import NOTHING

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sedcore.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
TEMPLATES.filters["percent"] = lambda fraction: f"{100 * fraction:.1f}%"
TEMPLATES.filters["rate"] = lambda rate: f"{rate:.2f}"
TEMPLATES.globals["nothing"] = NOTHING


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, TEMPLATES.get_template(template).render(values))

"""The templates of every report."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import soxr
from markupsafe import Markup

from sedcore.audio.write import encoded
from sedcore.metrics.counts import NOTHING

PLAYER_RATE = 32_000
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("seqsed.reports"), autoescape=True, undefined=jinja2.StrictUndefined
)
TEMPLATES.filters["percent"] = lambda fraction: f"{100 * fraction:.1f}%"
TEMPLATES.filters["rate"] = lambda rate: f"{rate:.2f}"
TEMPLATES.filters["counted"] = lambda count, noun: (
    f"{count:,} {noun}{'' if count == 1 else 'es' if noun[-1] == 's' else 's'}"
)
TEMPLATES.globals["nothing"] = NOTHING
TEMPLATES.globals["script"] = lambda name: Markup(
    (Path(__file__).with_name("templates") / name).read_text("utf-8")
)


def render_page(template: str, **values: Any) -> bytes:
    return TEMPLATES.get_template(template).render(values).encode()


def audible(samples: np.ndarray, sample_rate: float, player_rate: int) -> np.ndarray:
    """Loud, and at a rate that browsers play. A `sample_rate` under the true one slows the sound down."""
    resampled = soxr.resample(samples, sample_rate, player_rate)
    return 0.9 * resampled / np.abs(resampled).max(initial=1e-6)


def playable(samples: np.ndarray, sample_rate: float) -> str:
    """A sound as a data URI."""
    return data_uri("audio/mpeg", encoded(audible(samples, sample_rate, PLAYER_RATE), PLAYER_RATE, "MP3"))


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"

"""The labelling page in Chromium, on 10,000 clips, while the model ranks them."""

import shutil
import statistics
from collections.abc import Iterator
from itertools import cycle

from benchmarks.speed.timing import COMMAND, Inputs, Row, seconds_of, served, span
from sedcore.labels.read import read_labels
from sedcore.labels.table import LabelKind
from sedcore.labels.write import write_labels

CLIPS, VISITED, LISTENING_MS = 10_000, 25, 500
SHOWN = "document.querySelector('[aria-busy=false] > img') && document.querySelector('#name').textContent"
# Timed inside the page, so that the driver's round trips do not count.
PRESS = f"""async key => {{
  const state = () => key === '=' ? document.querySelector('.handle') : {SHOWN};
  const [before, started] = [state(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent('keydown', {{key, bubbles: true}}));
  while (!state() || state() === before) await new Promise(done => setTimeout(done, 1));
  return (performance.now() - started) / 1000;
}}"""


def page(inputs: Inputs) -> Iterator[Row]:
    from playwright.sync_api import sync_playwright

    audio, labels, table = inputs.out / "to-label", inputs.out / "by-ear.tsv", {}
    audio.mkdir()
    known = cycle(read_labels(inputs.mix41 / "train/sequence.tsv").items())
    for index, (name, given) in zip(range(CLIPS), known, strict=False):
        (audio / f"{index}.wav").symlink_to(inputs.mix41 / "train/audio" / name)
        if index % 2:
            table[f"{index}.wav"] = given
    write_labels(labels, table, LabelKind.SEQUENCE)
    with (
        served(COMMAND, "label", audio, "--labels", labels, "--model", inputs.model) as (address, _),
        sync_playwright() as driver,
    ):
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
        opening = seconds_of(lambda: (tab.goto(address), tab.wait_for_function(SHOWN)))
        waits: dict[str, list[float]] = {"ArrowRight": [], "=": []}
        for key in list(waits) * VISITED:
            tab.wait_for_timeout(LISTENING_MS)
            if key != "=" or tab.locator("#proposal .chip").count():
                waits[key].append(tab.evaluate(PRESS, key))
    yield Row("the labelling page opens on 10,000 clips", span(opening), "", "", "< 2 s", opening < 2)
    for work, own in zip(["its next clip", "its alignment"], waits.values(), strict=True):
        slowest = f"slowest: {span(max(own))}"
        yield Row(work, span(statistics.median(own)), "", slowest, "< 200 ms", max(own) < 0.2)

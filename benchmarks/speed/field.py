"""The viewer on a long recording, a review of many detections, and a summary of very many."""

import shutil
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from benchmarks.speed.timing import COMMAND, Inputs, Row, check, run, seconds_of, served, span

HOURS, RATE, REVIEWED, SUMMARISED, RECORDINGS = 3, 48_000, 100_000, 1_000_000, 2000
DRAWN = "document.querySelector('[aria-busy=false] > img')?.src"
# Timed inside the page, so that the driver's round trips do not count.
PRESS = f"""async key => {{
  const [before, started] = [{DRAWN}, performance.now()];
  document.body.dispatchEvent(new KeyboardEvent('keydown', {{key, shiftKey: key < 'a', bubbles: true}}));
  while (({DRAWN} ?? before) === before) await new Promise(done => setTimeout(done, 1));
  return (performance.now() - started) / 1000;
}}"""


@contextmanager
def _opened(*arguments: object) -> Iterator[tuple[Any, float]]:
    """A page that has drawn its first picture, and the seconds that took."""
    from playwright.sync_api import sync_playwright

    with served(COMMAND, *arguments) as (address, _), sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
        yield tab, seconds_of(lambda: (tab.goto(address), tab.wait_for_function(DRAWN)))


def _presses(work: str, tab: Any, keys: str) -> Row:
    waits = []
    for key in keys:
        tab.wait_for_timeout(500)
        waits.append(tab.evaluate(PRESS, key))
    return Row(
        work, span(statistics.median(waits)), "", f"slowest: {span(max(waits))}", "< 200 ms", max(waits) < 0.2
    )


def _detections(path: Path, names: list[str], seconds: float, count: int) -> Path:
    rng = np.random.default_rng(0)
    onsets = rng.uniform(0, seconds - 1, count).round(3)
    columns = {
        "filename": np.sort(rng.choice(names, count)),
        "onset": onsets,
        "offset": (onsets + 0.7).round(3),
    }
    classes = rng.choice([f"bird {number}" for number in range(40)], count)
    table = pd.DataFrame(columns | {"event_label": classes, "confidence": rng.random(count).round(4)})
    table.to_csv(path, sep="\t", index=False)
    return path


def viewer(inputs: Inputs) -> Iterator[Row]:
    minute = np.random.default_rng(0).integers(-300, 300, 60 * RATE, np.int16)
    for ending in ("wav", "flac"):
        with soundfile.SoundFile(path := inputs.out / f"night.{ending}", "w", RATE, 1) as file:
            for _ in range(60 * HOURS):
                file.write(minute)
        with _opened("label", path, "--labels", inputs.out / f"{ending}.tsv") as (tab, opening):
            yield Row(
                f"a {ending.upper()} of 3 hours at 48 kHz opens", span(opening), "", "", "< 2 s", opening < 2
            )
            yield _presses("a zoom or a pan in it", tab, "DDWDSSDSDSSSDSXWDWWAERQ")
    found = _detections(inputs.out / "to-review.tsv", [path.name], 3600 * HOURS, REVIEWED)
    with _opened("review", path, "--detections", found, "--labels", inputs.out / "decided.tsv") as (tab, _):
        yield _presses("the next of 100,000 detections in it", tab, "ynu" * 8)


def summary(inputs: Inputs) -> Iterator[Row]:
    soundfile.write(first := inputs.out / "first.wav", np.zeros(600_000, np.int16), 1000)
    times = pd.date_range("2024-05-01 00:55", periods=RECORDINGS // 4, freq="3h")
    names = [f"site{site}/{time:%Y%m%d_%H%M%S}.WAV" for site in range(4) for time in times]
    for name in names:
        (link := inputs.out / "card" / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(first)
    found, out = _detections(inputs.out / "many.tsv", names, 600, SUMMARISED), inputs.out / "counts.csv"
    seconds = seconds_of(
        lambda: run(COMMAND, "summarise", found, "--audio", inputs.out / "card", "--out", out)
    )
    check(pd.read_csv(out).events.sum() == SUMMARISED, "the summary's total")
    yield Row("`summarise` of a million detections", span(seconds), "", "", "< 10 s", seconds < 10)

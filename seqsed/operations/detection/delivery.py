"""How a batch's events are handed over: a format, a minimum confidence, and perhaps a page."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sedcore.base.errors import InputError
from sedcore.base.outputs import Guard, is_stream, real_path
from sedcore.labels.table import Format, LabelTable, confident
from sedcore.labels.write import Destination, Extent
from sedcore.models.card import read_card
from sedcore.models.drift import DetectionResult
from seqsed.operations.detection.batch import Batch, Outcome, inbox_record

PAGE_LEAD_SECONDS = 10


@dataclass(frozen=True)
class Delivery:
    batch: Batch
    audio: Mapping[str, Path]
    out: Path
    form: Format | None = None
    min_confidence: float = 0
    report: Path | None = None
    guard: Guard = field(default_factory=Guard)

    @cached_property
    def _destination(self) -> Destination:
        # An inbox may come to hold any number of recordings.
        return Destination.of(self.out, self.form, 0 if self.batch.inbox else len(self.audio), self.guard)

    @cached_property
    def _sample_rate(self) -> int:
        return read_card(self.batch.model).recipe.features.sample_rate

    def _files(self, heard: Mapping[str, DetectionResult]) -> dict[Path, bytes]:
        table = confident({name: heard[name].found for name in heard}, self.min_confidence)
        extent = Extent({name: heard[name].seconds for name in heard}, self._sample_rate / 2)
        return self._destination.files(table, extent=extent)

    def check(self) -> None:
        if self.batch.inbox:
            self._adopt_released_inbox()
        elif inbox_record(self.out).is_dir() and not self.guard.overwrite:
            raise InputError(
                f"{self.out}: holds an inbox's rows; pass --inbox to add to them, or --overwrite"
            )
        self._destination.check(self.audio)
        if self.report:
            self.guard.check(self.report)
            if real_path(self.report) == real_path(self.out):
                raise InputError(f"{self.report}: the report and the events need different names")

    def _adopt_released_inbox(self) -> None:
        """Release 0.1 kept no record of its outputs, but its journal shows what they held."""
        if not self.out.exists() or self.guard.is_recorded(self.out):
            return
        entries = {name: entry for name, entry in sorted(self.batch.entries().items()) if entry.heard}
        if not entries or any(entry.path for entry in entries.values()):
            return
        files = self._files({name: entry.heard for name, entry in entries.items() if entry.heard})
        same = [
            path
            for path, content in files.items()
            if path.is_file() and path.read_bytes() in (content, content.removeprefix(codecs.BOM_UTF8))
        ]
        if same and self.report and self.report.is_file():
            # It touched the output as soon as it had written the page.
            lead = self.out.stat().st_mtime - self.report.stat().st_mtime
            if 0 <= lead < PAGE_LEAD_SECONDS:
                self.guard.adopt(self.report)
        self._destination.guard.adopt(*same)

    def hand_over(self, outcome: Outcome) -> tuple[LabelTable, list[str]]:
        """Returns the events that are confident enough, and why each file was skipped or left as it was."""
        table, kept = confident(outcome.table, self.min_confidence), []
        if outcome.heard or not self.batch.inbox:
            kept = self._destination.write(self._files(outcome.heard))
            if self.report and (outcome.new or outcome.skipped or not self.report.is_file()):
                from seqsed.reports.detections import detections_page

                page = detections_page(
                    table,
                    seconds={name: heard.seconds for name, heard in outcome.heard.items()},
                    audio=outcome.audio,
                    sample_rate=self._sample_rate,
                    skipped=outcome.skipped,
                    drift=outcome.drift,
                )
                self.guard.write(self.report, page)
        self.batch.close()
        return table, [*outcome.skipped, *kept]


def report_beside(out: Path) -> Path:
    if is_stream(out):
        raise InputError(f"--report needs a file name, since --out {out} is not a file")
    return out.absolute().with_suffix(".html")

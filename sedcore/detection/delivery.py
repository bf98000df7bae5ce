"""How a batch's events are handed over: a format, a minimum confidence, and perhaps a page."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sedcore.card import read_card
from sedcore.detection.batch import Batch, Outcome
from sedcore.errors import InputError
from sedcore.files import check_output_file, claim_folder
from sedcore.labels.table import Format, LabelTable, confident
from sedcore.labels.write import Extent, check_destination, is_folder, write_labels


@dataclass(frozen=True)
class Delivery:
    batch: Batch
    audio: Mapping[str, Path]
    out: Path
    form: Format | None = None
    min_confidence: float = 0
    report: Path | None = None

    @property
    def _recordings(self) -> int:
        """An inbox may come to hold any number."""
        return 0 if self.batch.inbox else len(self.audio)

    def check(self) -> None:
        check_destination(self.out, self.form, self._recordings, self.audio.values())
        if self.report:
            check_output_file(self.report, self.audio.values())
            if self.report.absolute() == self.out.absolute():
                raise InputError(f"{self.report}: the report and the events need different names")

    def hand_over(self, outcome: Outcome) -> LabelTable:
        """Returns the events that are confident enough."""
        table = confident(outcome.table, self.min_confidence)
        if self.batch.has_news(self.out):
            seconds = {name: heard.seconds for name, heard in outcome.heard.items()}
            rate = read_card(self.batch.model).recipe.features.sample_rate
            if is_folder(self.out, self.form, self._recordings):
                claim_folder(self.out)
            write_labels(self.out, table, form=self.form, extent=Extent(seconds, rate / 2))
            if self.report:
                from sedcore.report.detections import write_detections_page

                write_detections_page(
                    self.report,
                    table,
                    seconds=seconds,
                    audio=self.audio,
                    sample_rate=rate,
                    skipped=outcome.skipped,
                    drift=outcome.drift,
                )
            self.out.touch()
        self.batch.close()
        return table

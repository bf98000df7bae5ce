"""The table of docs/speed.md."""

import os
import shutil
import tempfile
from pathlib import Path

import click

from benchmarks.speed import detection, field, flows, gpu, kernels, page, release, scale, survey
from benchmarks.speed.timing import Inputs

PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (
        flows.mixing,
        kernels.log_mel,
        kernels.cqt,
        kernels.clustering,
        kernels.scores,
        flows.learning,
        release.train_release,
        release.start_up,
        release.detect_release,
        detection.detect,
        detection.long_file,
        detection.int8,
        detection.deployment,
        survey.survey,
        page.page,
        field.viewer,
        field.summary,
        flows.overhead,
        flows.memory,
        scale.many_clips,
        scale.many_runs,
        gpu.gpu,
    )
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--corpora", type=Path, required=True, help="Holds mix41/.")
@click.option("--data", type=Path, required=True, envvar="SEQSED_TEST_DATA", help="Holds soundbank/.")
@click.option(
    "--models", type=Path, default="runs/quality", show_default=True, help="From benchmarks.quality."
)
def main(parts: tuple[str, ...], corpora: Path, data: Path, models: Path) -> None:
    """Run PARTS, or all of them, on an otherwise idle machine. It needs the scaper extra and 8 GB of disk.

    log-mel, clustering, scores, page and gpu need mix41-sequence and ctc-cluster of benchmarks.quality.
    """
    models.mkdir(parents=True, exist_ok=True)
    out = Path(tempfile.mkdtemp(dir=models)).absolute()
    os.environ.pop("PREFECT_API_URL", None)
    click.echo("| Work | seqsed | Peer or baseline | Result | Target | |\n|---|--:|--:|--:|--:|---|")
    try:
        for part in parts or PARTS:
            for row in PARTS[part](Inputs(corpora.absolute(), data.absolute(), models.absolute(), out)):
                click.echo(row)
    finally:
        shutil.rmtree(out)


main()

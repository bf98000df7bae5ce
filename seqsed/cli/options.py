"""How commands parse their options. An operation's request checks the values."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from sedcore.base.objects.path import given_path
from sedcore.labels.table import Format, LabelKind
from seqsed.operations.options import HELP

type Decorator = Callable[[Any], Any]
LABEL_KINDS = click.Choice(LabelKind, case_sensitive=False)


class _PathOrUrl(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return given_path(str(super().convert(str(value), param, ctx)))


class _LocalPath(_PathOrUrl):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(os.fspath(super().convert(value, param, ctx)))


PATH, LOCAL_PATH = _PathOrUrl(), _LocalPath()


def takes(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def option(name: str, metavar: str | None = None, help: str = "", **settings: Any) -> Decorator:
    """`--name`, with the help that it has everywhere unless given its own."""
    help = help or HELP.get(name.replace("-", "_"), "")
    settings["show_default"] = "default" in settings
    return click.option(f"--{name}", metavar=metavar, help=help, **settings)


argument = partial(click.argument, type=PATH)
flag = partial(option, is_flag=True)
path = partial(option, type=PATH)
required_path = partial(path, required=True)

as_json = click.option("--json", "as_json", is_flag=True, help="Print everything as JSON.")
changes = click.option("--set", "changes", multiple=True, metavar="FIELD=VALUE", help=HELP["changes"])
channel = option("channel", "N", type=int)
cluster = takes(option("workers", type=int), option("scheduler", "ADDRESS"))
cron = option("cron", "WHEN", "Do not run now: schedule it for seqsed up, as '0 2 * * *' in UTC, or off.")
device = option("device", default="auto")
form = option("format", type=click.Choice(Format, case_sensitive=False))
label_reading = takes(option("label-kind", type=LABEL_KINDS), option("label-column", "NAME"))
labels = partial(path, "labels", "FILE", multiple=True)
latency = option("latency", "S", type=float)
max_minutes = option("max-minutes", type=float)
min_confidence = option("min-confidence", "[CLASS=]C", multiple=True)
selection = takes(min_confidence, option("precision", "P", type=float))
overwrite = flag("overwrite")
recipe = option("recipe", default="auto")
seed = option("seed", type=int)
sources = path("sources", "FILE")
unlabelled = path("unlabelled", "AUDIO", multiple=True)
from_model = click.option("--from", "from_model", type=PATH, metavar="MODEL", help=HELP["from_model"])
transfer = takes(from_model, option("encoder", "NAME_OR_FOLDER"))
training = takes(max_minutes, seed, changes, device, cluster)


def banks(*, required: bool = True) -> Decorator:
    return takes(
        path("events", "BANK", required=required),
        path("scenes", "BANK", required=required),
        required_path("out", "DIR"),
        option("clips", default=3000),
        option("snr", "DB", default=0.0),
        flag("overlap"),
        option("engine", type=click.Choice(["numpy", "scaper"]), default="numpy"),
        overwrite,
    )

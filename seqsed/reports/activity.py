"""The page of daily and seasonal activity."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from seqsed.reports.drawing import figure_uri, shortened
from seqsed.reports.html import render_page

MOST_SITE_LINES, MOST_CLASSES = 8, 60


def activity_page(header: Sequence[str], rows: Sequence[tuple[Any, ...]], skipped: Sequence[str]) -> bytes:
    """From the rows of a summary by site, day and hour."""
    table = pd.DataFrame(rows, columns=list(header)).astype({"day": "datetime64[s]"})
    effort = table.drop_duplicates(["site", "day", "hour"])
    totals = table.groupby("event_label").events.sum().sort_values(ascending=False, kind="stable")
    sites = effort.groupby("site").agg(hours=("hours_recorded", "sum"), days=("day", "nunique"))
    sites["events"] = table.groupby("site").events.sum()
    if len(sites) > MOST_SITE_LINES:
        table["site"] = "all sites"
    by_class = table.groupby("event_label")
    return render_page(
        "activity.html",
        classes=[
            (label, count, _charts(by_class.get_group(label)))
            for label, count in totals[:MOST_CLASSES].items()
        ],
        class_count=len(totals),
        sites=list(sites.itertuples()),
        skipped=skipped,
    )


def _charts(table: pd.DataFrame) -> str:
    figure = Figure(figsize=(10.4, 2.7), layout="constrained")
    daily, seasonal = figure.subplots(1, 2, sharey=True)
    day = pd.Timedelta(days=1)
    _draw_rates(daily, table, "hour", pd.RangeIndex(24))
    _draw_rates(seasonal, table, "day", pd.date_range(table.day.min(), table.day.max()))
    daily.set(
        xlabel="hour of the day", ylabel="events a recorded hour", xticks=range(0, 24, 3), xlim=(-0.5, 23.5)
    )
    daily.set_ylim(bottom=0)
    seasonal.set(xlabel="day", xlim=(table.day.min() - 2 * day, table.day.max() + 2 * day))
    seasonal.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))
    seasonal.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    names = [shortened(site) for site in sorted(set(table.site))]
    for text in figure.legend(daily.lines, names, loc="outside right upper", frameon=False).texts:
        text.set_parse_math(False)
    return figure_uri(figure, "svg")


def _draw_rates(axes: Axes, table: pd.DataFrame, column: str, places: pd.Index) -> None:
    """A line for each site, which breaks where nothing was recorded."""
    for _, own in table.groupby("site"):
        sums = own.groupby(column)[["events", "hours_recorded"]].sum().reindex(places)
        axes.plot(places, sums.events / sums.hours_recorded, ".-", linewidth=1.2, clip_on=False)
    axes.spines[["top", "right"]].set_visible(False)

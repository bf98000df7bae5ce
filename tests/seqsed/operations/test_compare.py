import json
from collections import defaultdict

import pytest
import yaml
from conftest import CHECKOUT, invoke, mix_here, seqsed

from sedcore.base.errors import InputError
from seqsed.operations import compare
from seqsed.operations.steps.cross_validation import Design

BRIEF = [
    "training.epochs=1",
    "training.epoch_steps=40",
    "training.batch_size=4",
    "mix.clip_seconds=4",
    "mix.max_events=1",
    "mix.min_events=1",
]


@pytest.fixture(scope="module")
def compared(banks, up, tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    config = {"events": str(banks[0]), "scenes": str(banks[1]), "out": "out", "clips": 120, "set": BRIEF}
    config |= {"recipes": "ctc-cluster, strong-crnn,two-pass-cqt", "folds": 4}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "out", seqsed("compare", "--config", "config.yaml", "--folds", 2, cwd=folder, env=up.env)


def test_every_recipe_runs_on_every_fold_and_only_the_best_sees_the_test_split(compared):
    out, result = compared
    comparison, f = json.loads((out / "comparison.json").read_text()), defaultdict(float)
    for run in comparison["runs"]:
        f[run["recipe"]] += run["scores"]["segment"]["micro"]["f"]
    assert [(run["labels"], run["fold"], run["scores"]["files"]) for run in comparison["runs"]] == [
        (labels, fold, 48) for labels in ("sequence", "timed", "tags, unlabelled") for fold in (0, 1)
    ]
    assert (comparison["test"]["recipe"], comparison["test"]["scores"]["files"]) == (max(f, key=f.get), 24)
    assert json.loads((out / "model/card.json").read_text())["recipe"]["name"] == max(f, key=f.get)
    assert "ctc-cluster, euclidean" in result.stdout and "Measured on other data" in result.stdout
    assert len(list(out.glob("seqsed-work/features/*/"))) == 2


def test_a_second_run_trains_nothing(compared, up):
    out, first = compared
    second = seqsed("compare", "--config", "config.yaml", "--folds", 2, cwd=out.parent, env=up.env)
    assert (
        all(line.endswith(": reused") for line in second.stderr.splitlines())
        and second.stdout == first.stdout
    )


def test_the_report_shows_both_papers_tables(compared, browser):
    page = browser.new_page()
    page.goto((compared[0] / "report.html").as_uri())
    assert {
        "Systems",
        "Pearson against Euclidean",
        "CQT against log-mel",
        "Tagging accuracy by class",
    } <= set(page.locator("h2").all_inner_texts())
    page.click("summary")
    assert page.locator(".matrix").first.is_visible() and "71.0%" in page.inner_text("table")


def test_mixed_folds_share_no_source(banks, tmp_path):
    request = compare.Request(events=banks[0], scenes=banks[1], folds=3, clips=60, out=tmp_path / "out")
    plan = mix_here(*banks, tmp_path / "mix", compare.plan(request).data.settings)
    design, folds_of = Design.of_mixed(tmp_path / "mix", plan.settings), defaultdict(set)
    for clip in plan.clips:
        for source in (clip.scene, *clip.events):
            folds_of[source.digest].add(design.fold_of.get(clip.name, "test"))
    assert all(len(folds) == 1 for folds in folds_of.values()) and set().union(*folds_of.values()) == {
        0,
        1,
        2,
        "test",
    }


def test_an_own_corpus_is_split_by_source_and_order_recipes_get_no_times(corpus, tmp_path):
    source = {
        path.name: f"site {index % 20}" for index, path in enumerate(sorted(corpus.glob("train/audio/*")))
    }
    (tmp_path / "sources.csv").write_text(
        "filename,source\n" + "".join(f"{n},{s}\n" for n, s in source.items())
    )
    given = {"audio": corpus / "train/audio", "labels": corpus / "train/strong.tsv", "out": tmp_path / "out"}
    plan = compare.plan(compare.Request(**given, sources=tmp_path / "sources.csv", recipes="auto"))
    design, runs = plan.data, plan.runs
    assert sum(len(run.scored_on.clips) for run in runs) + len(design.test.clips) == 120
    for run in runs:
        sides = [{source[clip.name] for clip in part.clips} for part in (run.job, run.scored_on, design.test)]
        assert all(sides) and sum(map(len, sides)) == 20
        assert not any(labels.events for labels in run.job.labels.values())
    with pytest.raises(InputError, match="also in the test split"):
        compare.plan(compare.Request(**given, test_audio=given["audio"], test_labels=given["labels"]))


@pytest.mark.parametrize("name", ["hou-2019", "raj-2018"])
def test_the_papers_experiments_lack_only_their_data(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = CHECKOUT / f"experiments/{name}.yaml"
    error = invoke("compare", "--config", config, status=2).stderr
    assert error.startswith("data/") and error.endswith("no such file or folder")

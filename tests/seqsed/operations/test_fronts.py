"""The command line, the Python API and a deployment give one result, or one error, for one request."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import eventually, invoke

import seqsed

GOOD = {"model": "registry", "audio": "audio", "min_confidence": 0.9, "channel": 1}
BAD = {
    "min_confidence: Input should be less than or equal to 1": GOOD | {"min_confidence": 2},
    "gone: no such file or folder": GOOD | {"audio": "gone"},
}


def absolute(request):
    return request | {name: str(Path(request[name]).absolute()) for name in ("model", "audio")}


def options(request):
    return [f"--{name.replace('_', '-')}={value}" for name, value in request.items()]


def by_command(model, audio, **rest):
    result = invoke("detect", model, audio, "--out=command.tsv", *options(rest), status=None)
    return result.stderr if result.exit_code == 2 else Path("command.tsv").read_text("utf-8")


def by_api(model, audio, **rest):
    try:
        seqsed.write_labels(seqsed.load(model).detect(audio, **rest), "api.tsv")
    except seqsed.InputError as error:
        return str(error)
    return Path("api.tsv").read_text("utf-8")


def by_deployment(up, requests):
    """The runs go side by side. The server's own check of the form would come before seqsed's."""
    address = f"/deployments/{up.call('/deployments/name/detect/default', 'GET')['id']}/create_flow_run"
    given = {"out": str(Path("deployed.tsv").absolute()), "workers": 1}
    runs = [up.call(address, parameters=one | given, enforce_parameter_schema=False) for one in requests]
    for run in runs:
        ended = eventually(
            lambda run=run: (now := up.call(f"/flow_runs/{run['id']}", "GET"))["end_time"] and now
        )
        failed = ended["state_type"] != "COMPLETED"
        yield (
            ended["state"]["message"].partition("InputError: ")[2]
            if failed
            else Path(given["out"]).read_text("utf-8")
        )


def test_every_front_detects_the_same_events_and_refuses_in_the_same_words(workspace, up):
    requests = [absolute(request) for request in (GOOD, *BAD.values())]
    found, *errors = commanded = [by_command(**request) for request in requests]
    assert commanded == [by_api(**request) for request in requests] == list(by_deployment(up, requests))
    assert 4 < found.count("\n") < by_command("registry", "audio").count("\n")
    assert all(error.endswith(expected) for error, expected in zip(errors, BAD, strict=True))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": -1}, "seed: Input should be greater than or equal to 0"),
        ({"device": "gpu"}, "device: String should match"),
        ({"device": "cuda:99"}, "CUDA devices here"),
        ({"recipe": "best"}, "neither a recipe file nor"),
        ({"labels": "header.tsv"}, "header.tsv: holds no events to learn from"),
        ({"out": "registry"}, "is a registry"),
    ],
)
def test_training_is_refused_in_the_same_words_before_any_work(workspace, change, message):
    Path("header.tsv").write_bytes(b"filename\tevent_sequence\n")
    request = {"labels": "inbox.tsv", "out": "new"} | change
    with pytest.raises(seqsed.InputError, match=message) as refusal:
        seqsed.train("audio", **request)
    assert invoke("train", "audio", *options(request), status=2).stderr == str(refusal.value)
    assert not Path("new").exists() and not Path("seqsed-work").exists()


def test_a_plan_refuses_a_bad_change_so_that_it_cannot_be_scheduled(workspace):
    command = ("detect", "model", "audio", "--out=found.tsv", "--cron=0 2 * * *", "--set=training.epochs=1")
    assert "only decoder settings" in invoke(*command, status=2).stderr


def test_the_command_and_the_api_align_and_convert_alike(workspace):
    invoke("convert", "inbox.tsv", "--kind=sequence", "--out=order.tsv")
    seqsed.write_labels(seqsed.read_labels("inbox.tsv"), "api.tsv", kind="sequence")
    assert Path("api.tsv").read_text("utf-8") == Path("order.tsv").read_text("utf-8")
    assert (
        "order.tsv:2" in invoke("align", "registry", "audio", "--labels=order.tsv", "--out=timed.tsv").stdout
    )
    aligned = seqsed.load("registry").align("audio", seqsed.read_labels("order.tsv"))
    pd.testing.assert_frame_equal(aligned, seqsed.read_labels("timed.tsv"), atol=1e-4)


def test_a_url_does_not_become_a_local_folder(workspace):
    said = invoke("detect", "model", "audio", "--out=gs://bucket/events.tsv", status=2).stderr
    assert "local paths and s3:// URLs" in said and not Path("gs:").exists()
    said = invoke("label", "audio", "--labels=s3://bucket/order.tsv", status=2).stderr
    assert said.startswith("s3://bucket/order.tsv: this needs a local file")


def test_a_loaded_model_outlives_its_folder(workspace):
    model = seqsed.load("registry")
    before = model.detect("audio/clip1.flac")
    shutil.rmtree("registry")
    pd.testing.assert_frame_equal(model.detect(Path("audio").glob("clip1.*")), before)

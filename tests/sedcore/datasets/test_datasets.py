"""Small archives in the published layouts, from a loopback server."""

import hashlib
import io
import re
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile
from conftest import mix_here, seqsed

from sedcore.base.errors import InputError
from sedcore.base.files import claim_folder
from sedcore.datasets.bank import read_bank
from sedcore.datasets.corpus import read_corpus
from sedcore.datasets.fetch import fetch, find_dataset
from sedcore.datasets.layouts import published_source
from sedcore.labels.read import read_labels
from sedcore.mixing.settings import MixSettings

TUT = "TUT-urban-acoustic-scenes-2018-development"
FSD = "FSDKaggle2018.meta"
rng = np.random.default_rng(0)


def wav():
    content = io.BytesIO()
    soundfile.write(content, rng.uniform(-0.5, 0.5, (8000, 2)), 44100, format="WAV")
    return content.getvalue()


ARCHIVES = {
    "esc50": {
        next(iter(find_dataset("esc50").archives)): {
            "ESC-50-master/meta/esc50.csv": "filename,fold,target,category,esc10,src_file,take\n"
            "1-7-A-0.wav,1,0,dog,True,7,A\n5-9-A-0.wav,5,0,dog,True,9,A\n",
            "ESC-50-master/audio/1-7-A-0.wav": wav(),
            "ESC-50-master/audio/5-9-A-0.wav": wav(),
        }
    },
    "fsdkaggle2018": {
        "FSDKaggle2018.meta.zip": {
            f"{FSD}/train_post_competition.csv": "fname,label,manually_verified,freesound_id,license\n"
            "a.wav,Bark,1,11,Attribution\nb.wav,Bark,0,12,Attribution\n",
            f"{FSD}/test_post_competition_scoring_clips.csv": "fname,label,usage,freesound_id,license\n"
            "c.wav,Bark,Private,13,Attribution\n",
        },
        "FSDKaggle2018.audio_train.zip": {f"FSDKaggle2018.audio_train/{name}.wav": wav() for name in "ab"},
        "FSDKaggle2018.audio_test.zip": {"FSDKaggle2018.audio_test/c.wav": wav()},
    },
    "tut2018": {
        f"{TUT}.meta.zip": {
            f"{TUT}/evaluation_setup/fold1_train.txt": "audio/tram-london-8-250-a.wav\ttram\n",
            f"{TUT}/evaluation_setup/fold1_evaluate.txt": "audio/bus-paris-26-871-a.wav\tbus\n",
        },
        f"{TUT}.audio.1.zip": {f"{TUT}/audio/tram-london-8-250-a.wav": wav()},
        f"{TUT}.audio.2.zip": {f"{TUT}/audio/bus-paris-26-871-a.wav": wav()},
    },
}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    for archives in ARCHIVES.values():
        for name, members in archives.items():
            with zipfile.ZipFile(folder / name, "w") as archive:
                for member, content in members.items():
                    archive.writestr(member, content)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def fetched(mirror, tmp_path_factory):
    (served, url), out = mirror, tmp_path_factory.mktemp("data")
    for name, archives in ARCHIVES.items():
        assert set(archives) <= set(find_dataset(name).archives)
        checksums = {
            archive: hashlib.md5((served / archive).read_bytes()).hexdigest() for archive in archives
        }
        dataset = find_dataset(name).model_copy(update={"archives": checksums})
        fetch(dataset, out / name, mirror=url)
        fetch(dataset, out / name, mirror=f"{url}/nothing-is-asked-for-twice")
    return out


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("esc50", [("dog", "7", "1"), ("dog", "9", "5")]),
        ("fsdkaggle2018", [("Bark", "11", "1"), ("Bark", "13", "2")]),
        ("tut2018", [("bus", "paris-26", "2"), ("tram", "london-8", "1")]),
    ],
)
def test_a_fetched_data_set_is_a_bank_with_its_sources_and_folds(fetched, name, expected):
    assert sorted((sound.label, sound.source, sound.fold) for sound in read_bank(fetched / name)) == expected


def test_the_papers_two_banks_mix(fetched, tmp_path):
    settings = MixSettings(clips=20, unverified=True)
    plan = mix_here(fetched / "fsdkaggle2018", fetched / "tut2018", tmp_path / "mix", settings)
    used = {(clip.split, event.file[-5]) for clip in plan.clips for event in clip.events}
    assert used == {("train", "a"), ("train", "b"), ("test", "c")}


def test_fetch_shows_the_licence_and_keeps_nothing_with_a_wrong_checksum(mirror, tmp_path):
    result = seqsed("fetch", "esc50", "--mirror", mirror[1], "--out", tmp_path, status=1)
    assert "CC BY-NC 3.0" in result.stderr and "does not match the known hash" in result.stderr
    assert not any(path.is_file() and path.stat().st_size for path in tmp_path.rglob("*"))


def test_dcase_tags_load_with_the_clips_that_could_be_downloaded(real_data, tmp_path):
    tags = real_data / "annotations/dcase2018/weak.csv"
    names = list(read_labels(tags))
    for name in names[:3]:
        (tmp_path / name).write_bytes(wav())
    with pytest.raises(InputError, match="no audio file"):
        read_corpus(tmp_path, [tags])
    corpus = read_corpus(tmp_path, [tags], skip_missing=True)
    assert (len(corpus.clips), len(corpus.skipped)) == (3, 1575)
    assert all(published_source(name) == name[1:12] for name in names)


def test_a_download_is_tried_again_and_resumed_and_keeps_a_corrected_file(mirror, tmp_path, monkeypatch):
    dataset, requests = find_dataset("esc50"), []
    (name,) = dataset.archives
    content = (mirror[0] / name).read_bytes()

    class Unsteady(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.headers["User-Agent"].partition("/")[0], self.headers["Range"]))
            rest = content[1000:] if self.headers["Range"] else content
            self.send_response([200, 503, 206][len(requests) - 1])
            self.send_header("Content-Length", str(len(rest)))
            self.end_headers()
            self.wfile.write(rest if len(requests) == 3 else rest[:1000])

    monkeypatch.setattr("sedcore.datasets.fetch.PAUSES_SECONDS", (0, 0))
    (table := claim_folder(tmp_path) / "ESC-50-master/meta/esc50.csv").parent.mkdir(parents=True)
    table.write_text("corrected")
    with HTTPServer(("127.0.0.1", 0), Unsteady) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        checked = dataset.model_copy(update={"archives": {name: hashlib.md5(content).hexdigest()}})
        fetch(checked, tmp_path, mirror=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert requests == [("seqsed", None), *[("seqsed", "bytes=1000-")] * 2]
    assert re.fullmatch(r"[0-9a-f]{40}\.zip", name)
    assert table.read_text() == "corrected" and len(list(tmp_path.glob("*/audio/*.wav"))) == 2

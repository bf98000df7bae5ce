"""Three ways to mix clips and extract their log-mels. Each is a process, and prints its time."""

import shutil
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import batched
from pathlib import Path

from sedcore.audio.find import find_audio
from sedcore.audio.probe import Clip, probe_clips, remember
from sedcore.audio.sharding import clip_shards, even_shards
from sedcore.base.files import WORK_FOLDER, claim_folder
from sedcore.mixing.settings import MixSettings
from sedcore.training.recipes.load import load_recipe

FEATURES = load_recipe("auto").features
WARM_UP_CLIPS, PEER_SHARD_CLIPS = 20, 250


def _timed(work: Callable[[Path, int], None], out: Path, clips: int, is_warmed: bool) -> None:
    if is_warmed:
        work(out / "warm", WARM_UP_CLIPS)
        shutil.rmtree(out / "warm")
    started = time.perf_counter()
    work(out, clips)
    print(time.perf_counter() - started)


def flow(
    events: Path, scenes: Path, workers: int, measure: Callable[[Callable[[Path, int], None]], None]
) -> None:
    from seqsed.environment.workers import imports_of
    from seqsed.services.server import prefect_server

    with prefect_server(imports_of("pipeline")):
        import prefect

        from seqsed.flows.dashboard import Dashboard
        from seqsed.operations import mix
        from seqsed.operations.base.fields import Computes
        from seqsed.operations.steps.training import ensure_features
        from seqsed.tasks.executor import DaskExecutor

        @prefect.flow(name="speed")
        def whole() -> None:
            with ExitStack() as stack:
                executor = DaskExecutor(Dashboard(), Computes(workers=workers), stack)

                def work(out: Path, clips: int) -> None:
                    request = mix.Request.of(events=events, scenes=scenes, out=out, clips=clips)
                    mix.run(mix.plan(request), executor, executor.observer)
                    ensure_features(
                        executor, "Features", probe_clips(find_audio(out)), FEATURES, out / WORK_FOLDER
                    )

                measure(work)

        whole()


def _one_thread() -> None:
    import torch

    torch.set_num_threads(1)


def _features(work: Path, clips: list[Clip]) -> None:
    from sedcore.features.extract import store_features

    store_features(clips, FEATURES, work)


def pool(
    events: Path, scenes: Path, workers: int, measure: Callable[[Callable[[Path, int], None]], None]
) -> None:
    """The flow's own `sedcore` calls."""
    from sedcore.mixing.plan import make_plan, read_banks
    from sedcore.mixing.render import save_plan, write_clips
    from sedcore.mixing.sources import ROLES, store_sources

    with ProcessPoolExecutor(workers, initializer=_one_thread) as processes:

        def work(out: Path, clips: int) -> None:
            settings, folder = MixSettings(clips=clips), claim_folder(out) / WORK_FOLDER
            banks = read_banks(events, scenes, settings)
            for role in ROLES:
                sources = [sound.clip for sound in getattr(banks, role)]
                prepare = partial(store_sources, work=folder, role=role, settings=settings)
                list(processes.map(prepare, clip_shards(sources, workers)))
            planned = even_shards(save_plan(make_plan(banks, settings, folder), out), workers)
            for written in processes.map(
                partial(write_clips, settings=settings, work=folder, out=out), planned
            ):
                remember(written)
            list(
                processes.map(partial(_features, folder), clip_shards(probe_clips(find_audio(out)), workers))
            )

        measure(work)


def _scaper_shard(sources: Path, out: Path, indexes: range) -> None:
    import librosa
    import numpy as np
    import soundfile
    from threadpoolctl import threadpool_limits

    from sedcore.mixing.scaper_engine import import_scaper

    threadpool_limits(1)
    warnings.simplefilter("ignore")
    mixer = import_scaper().Scaper(
        10, str(sources / "events"), str(sources / "scenes"), random_state=indexes[0]
    )
    mixer.sr, mixer.ref_db, rows = FEATURES.sample_rate, -30, []
    mixer.add_background(("const", "scene"), ("choose", []), ("const", 0))
    for index in indexes:
        mixer.reset_fg_event_spec()
        for _ in range(2 + index % 3):
            mixer.add_event(
                ("choose", []),
                ("choose", []),
                ("const", 0),
                ("uniform", 0, 8),
                ("const", 2),
                ("const", 0),
                None,
                None,
            )
        samples = mixer.generate(disable_instantiation_warnings=True)[0][:, 0].astype(np.float32)
        soundfile.write(out / f"{index}.wav", samples, mixer.sr)
        power = librosa.feature.melspectrogram(
            y=samples, sr=mixer.sr, n_fft=FEATURES.fft_size, hop_length=FEATURES.hop, n_mels=FEATURES.bands
        )
        rows.append(librosa.power_to_db(power).astype(np.float16))
    np.save(out / f"{indexes[0]}.npy", np.stack(rows))


def peer(
    sources: Path, _scenes: Path, workers: int, measure: Callable[[Callable[[Path, int], None]], None]
) -> None:
    """scaper and librosa at their fastest: WAV sources trimmed beforehand, no effects, and no JAMS files."""
    with ProcessPoolExecutor(workers) as processes:

        def work(out: Path, clips: int) -> None:
            out.mkdir(parents=True, exist_ok=True)
            list(processes.map(partial(_scaper_shard, sources, out), batched(range(clips), PEER_SHARD_CLIPS)))

        measure(work)


if __name__ == "__main__":
    way, events, scenes, out, clips, workers, warm = sys.argv[1:]
    timed = partial(_timed, out=Path(out), clips=int(clips), is_warmed=warm == "warm")
    {"flow": flow, "pool": pool, "peer": peer}[way](Path(events), Path(scenes), int(workers), timed)

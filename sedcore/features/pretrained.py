"""Finding a pretrained encoder, on the Hugging Face hub or in a folder. Only data files are ever fetched."""

from importlib.util import find_spec
from pathlib import Path

from sedcore.base.errors import InputError, library_errors
from sedcore.base.extras import import_extra
from sedcore.base.files import cache_key, file_digest, parse_json, read_text
from sedcore.features.settings import EncoderSettings

FILES = ("config.json", "preprocessor_config.json", "model*.safetensors", "model.safetensors.index.json")
# By `model_type`: the class in `encoder.py` that runs it, and its config's names for depth and width.
FAMILIES = {
    "whisper": ("Whisper", "encoder_layers", "d_model"),
    "audio-spectrogram-transformer": ("Ast", "num_hidden_layers", "hidden_size"),
    **dict.fromkeys(("wav2vec2", "hubert", "wavlm"), ("Waveform", "num_hidden_layers", "hidden_size")),
}
JOINED_LAYERS = 3


def pinned_encoder(name: str) -> EncoderSettings:
    """Settings for the encoder's present revision, which is downloaded if need be."""
    is_folder = Path(name).is_dir()
    name = str(Path(name).absolute()) if is_folder else name
    folder = _fetched(name, None)
    config = parse_json(read_text(folder / "config.json"), folder / "config.json")
    family = config.get("model_type") if isinstance(config, dict) else None
    if family not in FAMILIES:
        raise InputError(f"{name}: is a model of the type '{family}', which is none of {', '.join(FAMILIES)}")
    if not (any(folder.glob("model*.safetensors")) and (folder / "preprocessor_config.json").is_file()):
        raise InputError(f"{name}: needs preprocessor_config.json, and its weights as safetensors")
    kind, depth, width = FAMILIES[family]
    # The upper half of a speech model keeps the words and drops the sound.
    top = config[depth] if kind == "Ast" else -(-config[depth] // 2)
    layers = sorted({-(-top * step // JOINED_LAYERS) for step in range(1, JOINED_LAYERS + 1)})
    revision = _digest(folder) if is_folder else folder.name
    return EncoderSettings(
        name=name, revision=revision, layers=tuple(layers), bands=len(layers) * config[width]
    )


def encoder_folder(settings: EncoderSettings) -> Path:
    """The files of the very revision that `settings` pin."""
    folder = _fetched(settings.name, settings.revision)
    if Path(settings.name).is_absolute() and _digest(folder) != settings.revision:
        raise InputError(f"{folder}: the encoder has changed since the model was trained on it; restore it")
    return folder


def _fetched(name: str, revision: str | None) -> Path:
    if not find_spec("transformers"):
        import_extra("transformers", "encoder")
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise InputError(f"{name}: the encoder's folder is not there")
        return Path(name)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if revision and isinstance(
        weights := try_to_load_from_cache(name, "model.safetensors", revision=revision), str
    ):
        return Path(weights).parent
    with library_errors(name, "an encoder's folder, or its name on the Hugging Face hub"):
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(FILES)))


def _digest(folder: Path) -> str:
    return cache_key([file_digest(file) for pattern in FILES for file in sorted(folder.glob(pattern))])

"""The endings by which audio files are known, in folders and in label tables alike."""

# libsndfile reads no AAC, and stops early in an MP3 whose length it has to guess.
FFMPEG_SUFFIXES = {".mp3", ".m4a", ".aac"}
AUDIO_SUFFIXES = {".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".aif", ".aiff"}
AUDIO_SUFFIXES |= {".aifc", ".caf", ".bwf", *FFMPEG_SUFFIXES}
# Audio that seqsed does not decode. It is found all the same, so that it is listed as skipped.
UNREAD_SUFFIXES = {".wma", ".wac", ".w4v", ".amr", ".3gp", ".ape", ".wv", ".mka", ".ac3", ".mp2", ".weba"}


def is_audio_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES

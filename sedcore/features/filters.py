"""Filter banks from librosa. A model stores them, so only training imports this module."""

import librosa
import librosa.filters
import numpy as np
import scipy.signal

from sedcore.features.settings import CqtSettings, FeatureSettings

HALVING_TAPS = 127
CQT_SPARSITY = 0.01


def mel_filters(settings: FeatureSettings) -> dict[str, np.ndarray]:
    window = scipy.signal.get_window(settings.window, settings.window_samples)
    mel = librosa.filters.mel(
        sr=settings.sample_rate,
        n_fft=settings.fft_size,
        n_mels=settings.bands,
        fmin=settings.min_hz,
        fmax=settings.top_hz,
    )
    return {"window": librosa.util.pad_center(window, size=settings.fft_size), "mel": mel.T}


def cqt_filters(settings: CqtSettings) -> dict[str, np.ndarray]:
    """For each octave from the top, a (taps, 2 * bins) matrix from samples to real and imaginary parts."""
    bins = settings.octave_bins
    hertz = librosa.cqt_frequencies(settings.bands, fmin=settings.lowest_cqt_hz, bins_per_octave=bins)
    step = 2 ** (2 / bins)
    bandwidth = (step - 1) / (step + 1)
    full_lengths, _ = librosa.filters.wavelet_lengths(freqs=hertz, sr=settings.sample_rate, alpha=bandwidth)
    filters = {"halving": scipy.signal.firwin(HALVING_TAPS, 0.49, window=("kaiser", 9.0))}
    decimation = 1
    for octave, end in enumerate(range(settings.bands, 0, -bins)):
        members = slice(max(0, end - bins), end)
        wavelets, _ = librosa.filters.wavelet(
            freqs=hertz[members], sr=settings.sample_rate / decimation, alpha=bandwidth
        )
        taps = wavelets.shape[1]
        # librosa keeps only the strongest positive frequencies of each wavelet; so do we, to agree.
        spectra = np.fft.fft(wavelets)[:, : taps // 2 + 1]
        spectra = librosa.util.sparsify_rows(spectra, quantile=CQT_SPARSITY).toarray()
        kernels = np.fft.fft(spectra, taps) * np.sqrt(full_lengths[members, None]) / taps
        filters[f"octave{octave}"] = np.concatenate([kernels.real, kernels.imag]).T
        if settings.hop // decimation % 2 == 0:
            decimation *= 2
    return filters

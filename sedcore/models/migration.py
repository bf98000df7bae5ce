"""Opening models of format 1. Its constants are written out here, so that no default can change them."""

from typing import Any

from sedcore.models.overrides import merged

FEATURES = {
    "min_power": 1e-16,
    "context_seconds": 4,
    "block_contexts": 16,
    "silence_rms": 1.2 / 2**15,
    "silence_step": 8,
    "silence_exceptions": 0.005,
    "silence_live_frames": 150,
    "silence_fill_quantile": 0.3,
    "silence_fill_frames": 64,
}
NETWORK = {
    "normalisation": {
        "dynamic_range_db": 70,
        "floor_quantile": 0.3,
        "floor_frames": 64,
        "rise_unit_db": 4,
        "spectrum_unit_db": 8,
    },
    "windows": {"step": 96, "margin": 24, "excerpt_steps": 20},
    "longest_whole": 800,
}
SEARCH = {
    "align_overlap": False,
    "overlap_cost": 0.4,
    "min_probability": 1e-4,
    "half_confidence_ratio": 10,
    "limits": {
        "exact_cells": 500_000,
        "stretch_steps": 10,
        "reach": 25,
        "coarse_cells": 8_000_000,
        "coarse_reach": 800,
        "order_rounds": 2,
        "disorder_cost": 1e3,
    },
}
NO_ENCODER = {"encoder": None, "probe": None}
# By the kind of decoder: the layout that it read, and its constants.
DECODERS: dict[str, tuple[str, dict[str, Any]]] = {
    "search": ("heads", SEARCH),
    "cluster": ("ctc", {"axis_steps": 4}),
    "threshold": ("sigmoid", {}),
}
MOVED_WEIGHTS = {"network.log_priors": "decoder.log_priors", "network.durations": "decoder.durations"}


def migrated_card(card: dict[str, Any]) -> dict[str, Any]:
    """The values of a card of format 1, as format 2 has them."""
    try:
        recipe, data = card["recipe"], dict(card["data"])
        objective = recipe["stages"][-1]["objective"]
        layout, decoder = DECODERS[recipe["decoder"]["kind"]]
        data["suspected_label_noise"] = data.pop("doubted")
        return card | {
            "format_version": 2,
            "recipe": merged(
                {"features": FEATURES, "network": NETWORK, "decoder": decoder} | NO_ENCODER, recipe
            ),
            "layout": "attention" if objective.get("pooling") == "attention" else layout,
            "data": data,
        }
    except LookupError, TypeError, AttributeError:
        raise ValueError("is not a whole card of format 1") from None


def migrated_name(weight: str) -> str:
    """The present name of a tensor in a weights file of either format."""
    return MOVED_WEIGHTS.get(weight, weight.replace("extractor.", "front_end."))

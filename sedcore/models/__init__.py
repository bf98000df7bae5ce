"""Trained models: the card, networks, decoders and inference."""

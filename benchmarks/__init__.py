"""Benchmarks that run the installed command on real corpora."""

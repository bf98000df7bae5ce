"""Putting a model to work on recordings, batches and labelled clips."""

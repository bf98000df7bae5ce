"""Labelling by ear: the files that it edits, and the model that helps."""

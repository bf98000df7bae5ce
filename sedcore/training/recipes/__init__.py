"""Recipes: validated descriptions of a system."""

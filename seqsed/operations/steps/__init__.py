"""Parts that operations are built from."""

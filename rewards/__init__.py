"""The judge, and amounts of cross-entropy as data."""

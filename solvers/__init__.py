"""Expert play. No solver ships yet."""

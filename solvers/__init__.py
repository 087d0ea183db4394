"""Expert play on Xent games, and the hints that it yields."""

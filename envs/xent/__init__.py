"""The Xent language, its games and their stories."""

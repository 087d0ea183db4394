"""Loading, scoring and sampling language models, for judges and policies alike."""

"""Long work: running it in the background, reporting its progress, and keeping it out of coders' way."""

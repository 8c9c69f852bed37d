"""What is kept on disk: the run directory, the cache, their schemas and their migrations."""

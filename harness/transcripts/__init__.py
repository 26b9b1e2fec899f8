"""Read the docs site's transcripts as recordings, so that the same checks judge them."""

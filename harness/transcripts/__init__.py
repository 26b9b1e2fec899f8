"""Files for publishing: write them (record/), and read the docs site's as recordings."""

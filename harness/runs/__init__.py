"""A run's folder: play one into it, load it, merge several, or judge it again."""

"""Plan the cells, prepare their subjects, and play and judge each."""

"""Plan a run, schedule its cells, and gather what comes back."""

"""A port's known failures: which results they excuse, and how a run updates them."""

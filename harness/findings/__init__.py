"""What a check finds, as data: its type and key, its words, and the faults that it belongs to."""

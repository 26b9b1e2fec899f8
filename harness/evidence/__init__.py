"""What checks read: a view of a recording, and the facts that follow from it."""

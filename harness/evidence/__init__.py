"""What checks read and what they yield: a view of a recording, and findings."""

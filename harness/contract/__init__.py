"""Load contracts/: the operations, the clauses and the scenarios."""

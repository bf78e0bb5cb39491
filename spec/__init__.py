"""What each exercise means: signature, valid inputs, clauses, invariants and examples."""

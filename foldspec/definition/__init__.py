"""What an exercise is: its declaration, signature, cases, clauses and validity. Nothing here imports torch early."""

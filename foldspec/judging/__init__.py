"""From what a solution did to the clauses that it broke. Exported graders carry this package unchanged."""

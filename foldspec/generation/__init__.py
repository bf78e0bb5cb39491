"""Making cases: a table of stages, each of which applies one variation at some shapes."""

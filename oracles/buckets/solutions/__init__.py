"""Right solutions in torch. `generate` tries each, and the known mistakes are edits of reference.py."""

"""Running candidates. Nothing here judges, and nothing here imports an oracle."""

"""Maintainers' programs. `make docs` runs `pages`."""

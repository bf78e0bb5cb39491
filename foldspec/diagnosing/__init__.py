"""Naming a wrong solution's mistake from its behaviour, or saying when it goes wrong."""

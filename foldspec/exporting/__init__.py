"""Suites that grade without foldspec installed, by carrying the part of it that grades."""

"""Factors, their combination, and the cases drawn from them."""

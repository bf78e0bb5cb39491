"""Right answers, the one comparison with them, and from failed calls to root causes and a score."""

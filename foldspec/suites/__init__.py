"""Hidden test fixtures: making, storing and auditing them."""

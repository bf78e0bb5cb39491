"""From a declaration to an exercise that the engine can use."""

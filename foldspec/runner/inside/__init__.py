"""What runs in a candidate's process: loading it, calling it and watching it."""

"""A class as its platform delivers it: from a folder or a zip to one submission for each student."""

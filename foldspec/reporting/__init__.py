"""The report as data, and every view of it or of an exercise."""

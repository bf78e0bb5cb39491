"""The factors and cases of an exercise that declares none of its own."""

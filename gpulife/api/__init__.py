"""The public classes and functions. They check their arguments, and then delegate."""

"""The generated code that runs soups as `backends.arenas` says, and the threads that call it."""

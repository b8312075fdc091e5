"""How a world's cells are held on engines."""

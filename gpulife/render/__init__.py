"""From shades to pixels: where the grid lies in a picture, and its colours. It knows no engine."""

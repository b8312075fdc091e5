"""HashLife: the plane as a quadtree whose nodes remember their futures."""

"""The back ends that hold and step cells. `selection` chooses one, and imports it on first use."""

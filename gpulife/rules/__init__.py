"""From a rule's spelling to its meaning, and from its meaning to a circuit of gates."""

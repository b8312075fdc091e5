"""Rates, in words."""


def describe_rate(per_second: float, things: str = "cell updates") -> str:
    rounded = float(f"{per_second:.3g}")
    for word, size in (("trillion", 1e12), ("billion", 1e9), ("million", 1e6)):
        if rounded >= size:
            return f"{rounded / size:g} {word} {things}/s"
    return f"{rounded:,g} {things}/s"

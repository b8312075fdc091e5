"""The common names of rules."""

import difflib
import re

NAMED_RULES = {
    "Life": "B3/S23",
    "Conway": "B3/S23",
    "Conway's Life": "B3/S23",
    "Conway's Game of Life": "B3/S23",
    "2x2": "B36/S125",
    "34 Life": "B34/S34",
    "Amoeba": "B357/S1358",
    "Anneal": "B4678/S35678",
    "AntiLife": "B0123478/S01234678",
    "Assimilation": "B345/S4567",
    "Bacteria": "B34/S456",
    "Banks-I": "B3e4ejr5cinqy6-ei78/S012-e3-ajk4-akqw5-ajk6-e78",
    "Castles": "B3678/S135678",
    "Coagulations": "B378/S235678",
    "Coral": "B3/S45678",
    "Day & Night": "B3678/S34678",
    "Diamoeba": "B35678/S5678",
    "DotLife": "B3/S023",
    "DrighLife": "B367/S23",
    "DryFlock": "B37/S12",
    "DryLife": "B37/S23",
    "EightFlock": "B3/S128",
    "EightLife": "B3/S238",
    "Electrified Maze": "B45/S12345",
    "Flock": "B3/S12",
    "Fredkin": "B1357/S02468",
    "Gems Minor": "B34578/S456",
    "Gems": "B3457/S4568",
    "Geology": "B3578/S24678",
    "Gnarl": "B1/S1",
    "Grounded Life": "B35/S23",
    "HighFlock": "B36/S12",
    "HighLife": "B36/S23",
    "Holstein": "B35678/S4678",
    "HoneyFlock": "B38/S128",
    "HoneyLife": "B38/S238",
    "Inverse Life": "B0123478/S34678",
    "IronFlock": "B36/S128",
    "IronLife": "B36/S238",
    "Just Friends": "B2-a/S12",
    "LeapLife": "B2n3/S23-q",
    "Life without Death": "B3/S012345678",
    "Live Free or Die": "B2/S0",
    "LongLife": "B345/S5",
    "LowDeath": "B368/S238",
    "LowLife": "B3/S13",
    "Maze with Mice": "B37/S12345",
    "Maze": "B3/S12345",
    "Mazectric with Mice": "B37/S1234",
    "Mazectric": "B3/S1234",
    "Morley": "B368/S245",
    "Move": "B368/S245",
    "Pedestrian Flock": "B38/S12",
    "Pedestrian Life": "B38/S23",
    "Persian Rug": "B234/S",
    "Pseudo Life": "B357/S238",
    "Replicator": "B1357/S1357",
    "Seeds": "B2/S",
    "Serviettes": "B234/S",
    "Slow Blob": "B367/S125678",
    "Snowflakes": "B2ci3ai4c8/S02ae3eijkq4iz5ar6i7e",
    "Stains": "B3678/S235678",
    "tlife": "B3/S2-i34q",
    "Travelling Ts": "B3/S23-a5",
    "Vote": "B5678/S45678",
    "Walled Cities": "B45678/S2345",
    "Banners": "2367/3457/5",
    "BelZhab": "23/23/8",
    "Bloomerang": "234/34678/24",
    "Bombers": "345/24/25",
    "Brian's Brain": "/2/3",
    "Burst": "0235678/3468/9",
    "Caterpillars": "124567/378/4",
    "Cooties": "23/2/8",
    "Faders": "2/2/25",
    "Fireworks": "2/13/21",
    "Frogs": "12/34/3",
    "Lava": "12345/45678/8",
    "Lines": "012345/458/3",
    "Nova": "45678/2478/25",
    "Prairie on Fire": "345/34/6",
    "Spirals": "2/234/5",
    "Star Wars": "345/2/4",
    "Sticks": "3456/2/6",
    "Swirl": "23/34/8",
    "Transers": "345/26/5",
    "Worms": "3467/25/6",
    "Bosco": "R5,C0,M1,S34..58,B34..45,NM",
    "Bosco's Rule": "R5,C0,M1,S34..58,B34..45,NM",
    "Bugs": "R5,C0,M1,S34..58,B34..45,NM",
    "Bugsmovie": "R10,C0,M1,S123..212,B123..170,NM",
    "Globe": "R8,C0,M0,S163..223,B74..252,NM",
    "Majority": "R4,C0,M1,S41..81,B41..81,NM",
    "Majorly": "R7,C0,M1,S113..225,B113..225,NM",
    "ModernArt": "R10,C255,M1,S2..3,B3..3,NM",
    "Waffle": "R7,C0,M1,S100..200,B75..170,NM",
    "WireWorld": "WireWorld",
    "LifeHistory": "LifeHistory",
    "LifeSuper": "LifeSuper",
}


def _plain(name: str) -> str:
    return re.sub(r"[\s'\u2019_-]", "", name.lower()).replace("&", "and")


_BY_PLAIN_NAME = {_plain(name): name for name in NAMED_RULES}


def known_name(text: str) -> str | None:
    """Return the name that differs from the text only in case, spaces and punctuation, if there is one."""
    return _BY_PLAIN_NAME.get(_plain(text))


def spelled_out(text: str) -> str:
    """Return the spelling that a common name stands for, or else the text itself without its spaces."""
    return NAMED_RULES[name] if (name := known_name(text)) else "".join(text.split())


def nearest_name(text: str, others: list[str]) -> str | None:
    names = {_plain(name): name for name in others} | _BY_PLAIN_NAME
    nearest = difflib.get_close_matches(_plain(text), names, n=1, cutoff=0.75)
    return names[nearest[0]] if nearest else None

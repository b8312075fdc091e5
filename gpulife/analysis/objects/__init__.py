"""Still lifes, oscillators and spaceships: finding them among cells, and naming them.

The words that this package and `escapes` share:

owner    which of many worlds a cell or an object is in. They are studied together, as one list of cells
island   cells that touch one another
cluster  cells that are near enough to affect one another
shape    a cluster's cells, wherever they lie. Its number among the distinct shapes is its kind
body     a shape that repeats itself when left alone, with its period, displacement and phases
horizon  how many generations a shape is given in which to repeat itself
age      a world's generation
"""

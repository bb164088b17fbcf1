"""A function for the tests of error positions, in another file than the stencil that calls it."""

from gt4py.cartesian import gtscript


@gtscript.function
def at_distance(field, distance):
    return field[0, 0, distance]

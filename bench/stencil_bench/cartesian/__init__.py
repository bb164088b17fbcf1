"""`./x bench cartesian`: the structured examples, against their other schedules, `gt4py.cartesian` and Halide."""

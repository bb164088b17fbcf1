"""ICON4Py's driver imports uxarray to write output, which the kit never does. It would double the kit's size."""


def __getattr__(name: str) -> object:
    raise AttributeError(f"the GPU kit leaves out uxarray, so it has no `{name}`")

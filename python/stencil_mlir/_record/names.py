"""Names each value of a trace by the path that leads to it, such as `state.current.vn`."""

import collections
from typing import NamedTuple

from .graph import Node, Stage


class Path(NamedTuple):
    text: str
    #: Whether the path starts at an argument of the recorded function.
    is_argument: bool


def find_paths(nodes: list[Node], arguments: dict[str, Node]) -> dict[Node, Path]:
    """Returns the shortest path to each node that has one. A path from an argument is preferred to any other."""
    children: dict[Node | None, list[tuple[Node, str]]] = collections.defaultdict(list)
    for node in nodes:
        for holder, step in node.origins:
            children[holder].append((node, step))
    is_module = [node for node in nodes if node.is_fixed and hasattr(node.value, "__name__") and node in children]
    starts = [
        [(node, name) for name, node in arguments.items()],
        children[None],
        [(node, str(node.value.__name__)) for node in is_module],
        [(node, "") for node in children if node is not None],
    ]
    paths: dict[Node, Path] = {}
    for rank, roots in enumerate(starts):
        queue = collections.deque(roots)
        while queue:
            node, text = queue.popleft()
            if node not in paths:
                paths[node] = Path(text.removeprefix("."), rank == 0)
                # A function's globals and a method's class belong to no argument.
                inner = [] if rank == 0 and callable(node.value) and hasattr(node.value, "__code__") else children[node]
                queue += [(child, text + step) for child, step in inner]
    return paths


def name_of(node: Node, paths: dict[Node, Path]) -> str:
    """Returns a node's path, or else that of what it is computed from."""
    while not (node in paths and paths[node].text) and node.inputs:
        node = next((one for one in node.inputs if one.stage is not Stage.CONSTANT), node.inputs[0])
    return paths[node].text if node in paths and paths[node].text else "a constant"

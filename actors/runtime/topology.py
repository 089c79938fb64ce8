"""The links of a NetworkX graph or a GraphML file, and which agents its nodes stand for."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ...errors import BadInput

#: The ids that programs make up: Gephi's and NetworkX's 7, igraph's n7, and yEd's n2::n7.
_MADE_UP = re.compile(r"n?[0-9]+(::n[0-9]+)*")
_NUMBER = re.compile(r"n?([0-9]{1,18})")
#: The attributes in which such programs keep a node's name, the likelier first.
_NAMING = ("name", "label")


def read_graph(path: str | Path) -> Any:
    """Read a GraphML file.

    Args:
        path: The file.

    Returns:
        A NetworkX graph whose nodes are the file's ids.

    Raises:
        ValueError: If the file cannot be read, or is not GraphML.
    """
    from xml.etree import ElementTree

    import networkx

    try:
        graph = networkx.read_graphml(path)
        drawn = graph.is_directed() and Path(path).suffix not in (".gz", ".bz2")
        edges = ElementTree.parse(path).findall(".//{*}edge") if drawn else []
    except (OSError, KeyError, ValueError, ElementTree.ParseError, networkx.NetworkXError) as error:
        raise ValueError(f"topology: cannot read {path} as GraphML: {error}") from None
    if any(edge.find(".//{*}Arrows") is not None for edge in edges):
        # yEd calls every graph directed, and only the arrowheads say which way a link goes.
        graph = networkx.create_empty_copy(graph)
        for edge in edges:
            arrows = edge.find(".//{*}Arrows")
            ends = edge.get("source"), edge.get("target")
            back, forth = (
                arrows is not None and arrows.get(end, "none") != "none"
                for end in ("source", "target")
            )
            if forth or not back:
                graph.add_edge(*ends)
            if back or not forth:
                graph.add_edge(*ends[::-1])
    return graph


def links_of(graph: Any) -> list[tuple[Any, Any]]:
    """List a graph's links, by the nodes' labels where a program made up their ids.

    Args:
        graph: A NetworkX graph.

    Returns:
        The two ends of each link.

    Raises:
        ValueError: If only some of the linked nodes have a label, or two have the same one.
    """
    linked = [node for node, degree in graph.degree() if degree]
    if all(isinstance(node, str) and _MADE_UP.fullmatch(node) for node in linked):
        for key in _NAMING:
            labels = {node: _attribute(graph.nodes[node], key) for node in linked}
            if any(label and label != node for node, label in labels.items()):
                _check_labels(labels, key)
                return [(labels[a], labels[b]) for a, b in graph.edges()]
    if set(graph) == set(map(str, range(len(graph)))):
        return [(int(a), int(b)) for a, b in graph.edges()]
    return list(graph.edges())


def places_of(nodes: Iterable[int | str], names: Sequence[str]) -> dict[int | str, int]:
    """Find the nodes, such as "7" or "n7", that stand for places in the model's order.

    Args:
        nodes: The ends of all links.
        names: The model's agents.

    Returns:
        The place for each such node. There are none if all of them are the names of agents.

    Raises:
        BadInput: If whole numbers are both places and the names of agents in other places.
    """
    nodes, known = dict.fromkeys(nodes), set(names)
    whole = [node for node in nodes if isinstance(node, int)]
    if known.issuperset(map(str, whole)):
        for node in whole:
            if 0 <= node < len(names) and names[node] != str(node):
                raise BadInput(
                    f"network: {node} could be the agent {str(node)!r}, or {names[node]!r}, which "
                    "is in that place; give the links as pairs of names, in quotes"
                )
    numbers = {node: _NUMBER.fullmatch(node) for node in nodes if isinstance(node, str)}
    places: dict[int | str, int] = {node: int(hit[1]) for node, hit in numbers.items() if hit}
    if places.keys() <= known:
        return {}
    # Among agents called n1, n2 and so on, an n9 that is not there is a slip and not a place.
    if any(name[:1] == "n" and _NUMBER.fullmatch(name) for name in names):
        return {node: place for node, place in places.items() if str(node).isdecimal()}
    return places


def _attribute(data: dict[str, Any], key: str) -> str:
    value = next((value for name, value in data.items() if name.lower() == key), None)
    if isinstance(value, float) and value.is_integer():  # igraph stores every number as a double
        value = int(value)
    return "" if value is None else str(value).strip()


def _check_labels(labels: dict[str, str], key: str) -> None:
    owners: dict[str, str] = {}
    for node, label in labels.items():
        if not label:
            raise ValueError(f"topology: node {node} has no {key}, so which agent is it?")
        if owners.setdefault(label, node) != node:
            raise ValueError(
                f"topology: nodes {owners[label]} and {node} both have the {key} {label!r}; "
                f"a node's {key} must be its agent's name"
            )

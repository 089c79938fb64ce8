from pathlib import Path

import networkx as nx
import pytest
from pydantic import ValidationError

from comity.actors.runtime.network import Network
from comity.errors import BadInput

NAMES = ["hub", "east", "west"]
HEAD = (
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" '
    'xmlns:y="http://www.yworks.com/xml/graphml">'
)


def written(ids, labels=None, key="label"):
    """A file in which the first node is linked with the second."""
    data = [f'<data key="k">{label}</data>' if label else "" for label in labels or [""] * len(ids)]
    nodes = "".join(f'<node id="{id}">{held}</node>' for id, held in zip(ids, data, strict=True))
    Path("g.graphml").write_text(
        f'{HEAD}<key id="k" for="node" attr.name="{key}" attr.type="string"/>'
        f'<graph edgedefault="undirected">{nodes}<edge source="{ids[0]}" target="{ids[1]}"/>'
        "</graph></graphml>"
    )
    return "g.graphml"


def links(topology, names=NAMES):
    return set(Network(topology=topology).for_agents(names, 0, "0").topology)


@pytest.mark.parametrize(
    ("ids", "key"), [(["1", "2"], "label"), (["0", "1"], "Label"), (["n0", "n1"], "name")]
)
def test_labels_name_the_agents_where_a_program_made_up_the_ids(ids, key):
    file = written(ids, ["west", "hub"], key)
    assert links(file) == links(nx.read_graphml(file)) == {("west", "hub")}


@pytest.mark.parametrize(
    ("ids", "labels"), [(["2", "0"], None), (["n2", "n0"], None), (["2", "0"], ["2", "0"])]
)
def test_numbers_with_no_names_are_places(ids, labels):
    assert links(written(ids, labels)) == {("west", "hub")}


def test_ids_that_are_names_stay_names():
    assert links(written(["west", "hub"], ["Depot", "Depot"])) == {("west", "hub")}
    assert links(written(["1", "2"]), ["1", "2", "3"]) == {("1", "2")}
    with pytest.raises(BadInput, match="n0"):
        links(written(["n0", "n1"]), ["n1", "n2"])


@pytest.mark.parametrize(
    ("labels", "cause"), [(["hub", ""], "node 2 has no label"), (["hub", "hub"], "both have")]
)
def test_labels_that_do_not_tell_the_nodes_apart_are_refused(labels, cause):
    with pytest.raises(ValidationError, match=cause):
        links(written(["1", "2"], labels))


def test_a_drawing_from_yed_goes_by_its_labels_and_arrowheads():
    nodes = "".join(
        f'<node id="n{number}"><data key="d0"><y:ShapeNode><y:NodeLabel>{name}</y:NodeLabel>'
        '<y:Shape type="rectangle"/></y:ShapeNode></data></node>'
        for number, name in enumerate(["west", "hub", "east"])
    )
    edges = "".join(
        f'<edge source="{a}" target="{b}"><data key="d1"><y:PolyLineEdge>'
        f'<y:Arrows source="none" target="{head}"/></y:PolyLineEdge></data></edge>'
        for a, b, head in [("n0", "n1", "none"), ("n1", "n2", "standard")]
    )
    Path("g.graphml").write_text(
        f'{HEAD}<key for="node" id="d0" yfiles.type="nodegraphics"/>'
        '<key for="edge" id="d1" yfiles.type="edgegraphics"/>'
        f'<graph edgedefault="directed">{nodes}{edges}</graph></graphml>'
    )
    assert links("g.graphml") == {("west", "hub"), ("hub", "west"), ("hub", "east")}


def test_a_number_that_is_one_agents_name_and_anothers_place_is_refused():
    assert links([(0, 1)], ["0", "1", "2"]) == {("0", "1")}
    with pytest.raises(BadInput, match="could be the agent"):
        links(written(["0", "1"]), ["2", "0", "1"])

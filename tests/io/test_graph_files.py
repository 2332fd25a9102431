import networkx as nx
import pytest

from m3.io import read_graph

WEIGHTS = [[0, 2, 0], [2, 0, 1.5], [0, 1.5, 0]]
GRAPHML = "\n".join(
    nx.generate_graphml(nx.DiGraph([("a", "b", {"weight": 2.0}), ("b", "c", {"weight": 1.5})]))
)
BANNER = "%%MatrixMarket matrix coordinate real symmetric\n"


@pytest.mark.parametrize(
    ("name", "text", "nodes"),
    [
        ("g.edges", "a b 2\nb c 1.5\n", ["a", "b", "c"]),
        ("g.edges", "# Nodes: 3\n# From To\n2\t9\t2\r\n9\t10\t1.5\r\n9\t2\t2\r\n", [2, 9, 10]),
        ("g.csv", "Source;Target;Weight\n#a;b c;2\nb c;d;1,5\n", ["#a", "b c", "d"]),
        ("g.csv", "Flights\n\nweight,to,kind,from\n2,b,x,a\n1.5,c,x,b\n", ["a", "b", "c"]),
        ("g.csv", "Flights from A to B\nsource,target,weight\na,b,2\nb,c,1.5\n", ["a", "b", "c"]),
        ("g.edges", "a from 2\nfrom to 1.5\n", ["a", "from", "to"]),
        ("g.edges", "a b {}\na b {}\nb c {'by': 'a, b', 'weight': np.float64(1.5)}\n", ["a", "b", "c"]),
        ("g.graphml", GRAPHML, ["a", "b", "c"]),
        ("g.mtx", BANNER + "3 3 2\n2 1 2\n3 2 1.5", [1, 2, 3]),
    ],
)
def test_formats(tmp_path, name, text, nodes):
    (tmp_path / name).write_bytes(text.encode())
    graph = read_graph(tmp_path / name)
    assert (graph.weights.toarray().tolist(), graph.nodes.tolist()) == (WEIGHTS, nodes)


def test_a_header_that_may_be_an_edge_is_pointed_out(tmp_path):
    (tmp_path / "g.csv").write_text("person,friend\na,b\nb,c\n")
    assert "--header-row 1" in read_graph(tmp_path / "g.csv").notes[0]
    assert read_graph(tmp_path / "g.csv", header_row=1).nodes.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.edges", "a b 1\nb c x\nc d 2\n", "Row 2 of g.edges has the weight 'x'"),
        ("g.edges", "a b -1\n", "not negative"),
        ("g.edges", "a b 1 2\n", "4 columns"),
        ("g.graphml", GRAPHML[:-30], "as GraphML"),
        ("g.mtx", BANNER + "3 3 99999999999\n2 1 2\n", "too short"),
        ("g.mtx", BANNER + "2000000000 2000000000 1\n2 1 2\n", "the limit is"),
        ("g.mtx", BANNER + "3 3 1\n7 1 2\n", "out of bounds"),
    ],
)
def test_bad_graphs(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        read_graph(tmp_path / name)

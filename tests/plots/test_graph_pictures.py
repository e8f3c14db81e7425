import base64
import io
import itertools
import re

import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1

from cascadekit import Cascade, GraphError, evaluate
from cascadekit.plots import plot_graph, to_dot, to_mermaid
from cascadekit_plugins import KNN, MRM, BestOf, Mean

X, y = make_friedman1(60, 5, random_state=0)
ODD = '$x^$ "];\\ <b>&amp; `end` #1'


def published(first="mrm"):
    model = Cascade().add(first, MRM()).add("knn", KNN(50))
    return model.add("pick", BestOf(), [first, "knn"]).add("out", MRM(), "pick", "residual")


def texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    return [text.get_text() for text in figure.axes[0].texts]


def test_a_fitted_graph_shows_kinds_feeders_choices_and_held_out_scores():
    score = evaluate(MRM(), X, y, random_state=0).table["mae"].iloc[0]
    shown = texts(plot_graph(published().fit(X, y), metric="mae"))
    assert {"BestOf selector", "feeder residual", "chose mrm"} <= set(shown)
    assert shown[shown.index("mrm") + 2] == f"held-out mae {score:.4g}"


def test_thirty_diamonds_are_drawn_once_each_at_full_size_without_overlap():
    model = Cascade().add("j0", MRM())
    for i in range(30):
        model = model.add(f"a{i}", MRM(), f"j{i}").add(f"b{i}", MRM(), f"j{i}")
        model = model.add(f"j{i + 1}", Mean(), [f"a{i}", f"b{i}"])
    figure = plot_graph(model)
    boxes = [patch.get_window_extent() for patch in figure.axes[0].patches]
    assert len(boxes) == 91
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert max(figure.get_size_inches()) < 20
    assert {text.get_size() for text in figure.axes[0].texts} == {8}
    assert to_mermaid(model).count("-->") == to_dot(model).count("->") == 120


def test_an_edge_that_skips_a_layer_passes_beside_its_stage():
    model = Cascade().add("a", MRM()).add("b", MRM(), "a").add("c", MRM(), ["a", "b"])
    ax = Figure().subplots()
    assert plot_graph(model, ax=ax) is ax.figure
    middle = ax.patches[1].get_path().get_extents()
    curves = [path for lines in ax.collections for path in lines.get_paths()]
    heights = [
        p.vertices[0, 1]
        for p in curves
        if p.vertices[0, 0] <= middle.x0 + 1e-9 and p.vertices[-1, 0] > middle.x1 - 1e-9
    ]
    assert len(heights) == 1
    assert not middle.containsy(heights[0])


def test_text_formats_mark_weights_and_dropped_edges():
    model = published().fit(X, y)
    assert "n0 --> n2\n    n1 -.-> n2" in to_mermaid(model)
    assert "n1 -> n2 [style=dashed" in to_dot(model)
    blend = Cascade().add("a", MRM()).add("b", KNN()).add("c", Mean(), ["a", "b"]).fit(X, y)
    assert 'n1 -->|"0.5"| n2' in to_mermaid(blend)
    assert 'n1 -> n2 [label="0.5"]' in to_dot(blend)


def test_names_stay_text_in_every_format():
    model = published(ODD)
    assert ODD in texts(plot_graph(model))
    label = re.search(r'n0\["(.*?)<br/>', to_mermaid(model))[1]
    assert re.fullmatch(r"(?:[a-z0-9 ]|#\d+;)+", label)
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == ODD
    assert r'[label="$x^$ \"];\\ <b>&amp;amp; `end` #1\nMRM learner"' in to_dot(model)


def test_a_notebook_gets_a_picture_without_any_fit(monkeypatch):
    models = [published(), published().fit(X, y), published().fit(X, y)]
    models[2].fitted_folds()
    monkeypatch.setattr(MRM, "learn", lambda *_: pytest.fail("a fit was started"))
    for model in models:
        bundle = model._repr_mimebundle_()
        assert base64.b64decode(bundle["image/png"]).startswith(b"\x89PNG")
        assert bundle["text/plain"] == repr(model)


def test_an_empty_cascade_has_no_picture():
    assert list(Cascade()._repr_mimebundle_()) == ["text/plain"]
    with pytest.raises(GraphError, match="no stages to draw"):
        plot_graph(Cascade())

import pathlib
from typing import Any
from xml.etree import ElementTree

import pytest
import weft
from models import BRIEF, LINEAR, LOOP, model, numbers

LAYERS = model(
    "(float[n,64] x) => (float[n,64] y) { h = MatMul(x, w)\n r = Relu(h)\n y = MatMul(r, w) }",
    w=numbers(64, 64),
)


def words(shown: Any) -> str:
    return " ".join(ElementTree.fromstring(shown._repr_svg_()).itertext())


def test_a_model_shows_its_nodes_and_bodies() -> None:
    assert "Gemm" in words(weft.Model(LINEAR))
    assert "Cos" in words(weft.InferenceSession(LOOP).picture().styled(depth=-1))


def test_a_plan_shows_what_runs() -> None:
    session, feed = weft.InferenceSession(LAYERS), {"x": numbers(100, 64)}
    plan = session.plan(feed)
    assert "Fused" in words(plan) and "Fused" not in words(session.plan(feed, "bound"))
    assert plan.arena_bytes >= 100 * 64 * 4


@pytest.mark.parametrize(
    "source, feed", [(LAYERS, {"x": numbers(100, 64)}), (LOOP, BRIEF)], ids=["plain", "loop"]
)
def test_a_run_shows_times(source: bytes, feed: dict[str, Any]) -> None:
    run = weft.InferenceSession(source).profile(feed)
    assert run.seconds > 0 and "%" in words(run)


def test_saving(tmp_path: pathlib.Path) -> None:
    picture = weft.Model(LINEAR).picture()
    picture.save(tmp_path / "m.png")
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(weft.InvalidError, match=".svg"):
        picture.save(tmp_path / "m.gif")
    with pytest.raises(weft.InvalidError, match="no group 'encoder'"):
        picture.styled(expand="encoder").render()

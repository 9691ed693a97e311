from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits


def test_figure_2_1_has_the_walk_approach_ridge(cli):
    done = cli("reproduce", "figure-2.1", "--quick", "--out", "figure.png", "--json")
    walk, *baselines = done.json["panels"][0]["curves"]
    assert walk["y"] == sorted(walk["y"], reverse=True)
    assert baselines[-1]["label"] == "tuned L2"
    assert 0 < baselines[0]["y"][0] < baselines[2]["y"][0] < walk["y"][0] / 100
    assert 0 < walk["y"][-1] < 100
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")


def test_figure_2_2_shows_the_attack_and_the_defences(cli):
    images, digits = load_digits(return_X_y=True)
    for kind, array in ("images", np.tile(images * 15, (4, 1))), ("labels", np.tile(digits, 4)):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        Path(f"train-{kind}-ubyte").write_bytes(header + array.astype(np.uint8).tobytes())
    done = cli("reproduce", "figure-2.2", "--data", ".", "--quick", "--seed", 1)
    rows = {
        line.split()[0]: line.split()[-2:] for line in done.out.splitlines() if line[:2] == "  "
    }
    assert float(rows["undefended"][1]) + 10 < min(
        float(rows["undefended"][0]), float(rows["auto"][1])
    )
    assert "tuned" in rows


@pytest.mark.parametrize(
    ("words", "cause"),
    [("figure-2.2", "needs --data"), ("figure-2.1 --out a.gif", ".png"), ("nothing", "figure-2.1")],
)
def test_bad_requests_name_their_cause(cli, words, cause):
    done = cli("reproduce", *words.split())
    assert done.status == 2
    assert cause in done.err

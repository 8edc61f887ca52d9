import numba
import pytest

from identity_search.bench import peers
from identity_search.errors import InternalError


def test_the_peers_compute_the_same_values(monkeypatch):
    for module in ("u_stats", "opt_einsum", "statsmodels", "pandas", "sklearn"):
        pytest.importorskip(module, reason="the peers extra is not installed")
    with monkeypatch.context() as patch:  # dcor then runs as plain Python. Compiling it takes half a minute
        patch.setattr(numba.config, "DISABLE_JIT", True)
        patch.setattr(numba, "guvectorize", lambda *_, **__: lambda function: function)
        pytest.importorskip("dcor", reason="the peers extra is not installed")
    rows = peers.run_peers(scale=0.001)
    names = {"u-stats", "opt_einsum", "scipy", "statsmodels", "pandas", "dcor", "networkx", "scikit-learn"}
    assert {row.peer for row in rows} == names
    assert peers.render_peers(rows).count("\n|") == len(rows) + 1


def test_a_peer_with_another_value_is_not_raced():
    with pytest.raises(InternalError, match="differs"):
        peers.race(peers.Case("sum", "sum(x)", ("x[n]",), {"n": 9}, "other", lambda x: x.mean()), 1)


def test_the_summary_names_where_we_are_behind():
    rows = [peers.Race("first", "n = 1", "a", 8.0, 1.0), peers.Race("second", "n = 1", "b", 1.0, 2.0)]
    assert "Behind on: second. Geometric mean of the ratios: all 2.0, a 8.0, b 0.5." in peers.render_peers(rows)

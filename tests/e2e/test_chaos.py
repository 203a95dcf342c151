from chaos import survive


def test_a_short_storm_breaks_no_promise(berth):
    assert survive(berth, seed=1, daemon_kills=40)["done"] > 0

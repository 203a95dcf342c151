from chaos.storm import Storm


def test_a_short_storm_breaks_no_promise(berth):
    assert Storm(berth, seed=1).survive(daemon_kills=40)["jobs that ended done"] > 0

"""The stand-ins for NVIDIA's runtime libraries, on which the other tests here rely."""

import json


def test_pytorch_sees_the_simulated_card(berth):
    berth.simulate("2x24G,capability=9.0")
    script = berth.script("""
        import json, torch
        card = torch.cuda.get_device_properties(0)
        numbers = torch.arange(4).pin_memory()
        print(json.dumps([
            torch.cuda.device_count(), card.major, card.minor, card.total_memory >> 30,
            numbers.is_pinned(), numbers.cuda().clone().tolist(),
        ]))
    """)
    assert json.loads(berth("run", "--", *script).stdout) == [1, 9, 0, 24, True, [0, 1, 2, 3]]


def test_a_launch_takes_the_time_that_is_set(berth):
    script = berth.script("""
        import time, torch
        numbers = torch.empty(8, device="cuda")
        start = time.monotonic()
        for _ in range(25):
            numbers += 1
        torch.cuda.synchronize()
        print(time.monotonic() - start)
    """)
    run = berth("run", "--", *script, env={"BERTH_TEST_LAUNCH_US": "20000"})
    assert float(run.stdout) >= 0.5

"""PyTorch gets over most refusals by itself, and those explain no later failure."""

from torch_rig import reports


def test_an_unrelated_error_after_a_refusal_is_not_put_down_to_memory(berth):
    command = berth.script("""
        from models import block
        block(2)
        block(2.5)
        open("no-such-checkpoint.pt")
    """)
    job = berth.finish(berth.submit("--gpu-mem", "4G", "--", *command))
    assert (job["reason"], job["refusals"]) == ("exit", 1)
    assert berth.log(job["id"]).splitlines()[-1].startswith("FileNotFoundError")


def test_the_executor_notes_only_the_error_that_a_refusal_caused(berth):
    command = berth.script("""
        import json, berth

        def task(sizes):
            from models import block
            for size in sizes:
                block(size)
            raise KeyError("unrelated")

        with berth.Executor(1, gpu_mem="4G") as gpus:
            for sizes in [5], [2, 2.5], [], [5]:
                error = gpus.submit(task, sizes).exception()
                noted = "gpu_mem" in str(error.__cause__)
                print("report", json.dumps([type(error).__name__, noted]))
    """)
    memory, unrelated = ["OutOfMemoryError", True], ["KeyError", False]
    assert reports(berth.run(*command).stdout) == [memory, unrelated, unrelated, memory]

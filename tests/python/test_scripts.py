"""The package as scripts and notebooks use it, where functions live in __main__."""

import sys

from rig import REPO


def test_a_scripts_globals(rig, script):
    command = script("""
        import berth, dataclasses
        model, cache, scale, weights = None, {}, 1, [1]

        @dataclasses.dataclass
        class Point:
            x: int
            def unscaled(self): return self.x // scale

        def load():
            global model
            model = cache["model"] = "loaded"

        def predict(): return model, cache
        def scaled(point): return Point(point.x * scale)
        def plain(): return scale
        def weight(): return weights[0]

        with berth.Executor(1, initializer=load) as pool:
            assert pool.submit(predict).result() == ("loaded", {"model": "loaded"})
            for scale in 2, 3:
                assert pool.submit(scaled, Point(5)).result() == Point(5 * scale)
            for scale in 4, 5:
                assert pool.submit(plain).result() == scale
            for weights[0] in 6, 7:
                assert pool.submit(weight).result() == weights[0]
        print(model, cache, Point(10).unscaled())
    """)
    assert rig.run(*command).stdout == "None {} 2\n"


def test_a_script_waits_for_its_tasks_at_exit(rig, script):
    command = script("""
        import berth
        pool = berth.Executor(2, fresh=True)
        for n in range(5):
            pool.submit(__import__("os").write, 1, b"%d" % n)
    """)
    result = rig.run(*command)
    assert (sorted(result.stdout), result.stderr) == (list("01234"), "")


def test_with_no_driver_tasks_run_on_the_cpu(rig, script):
    command = script("import berth; print(berth.Executor().submit(abs, -1).result())")
    result = rig.simulate(None).run(*command)
    assert result.stdout == "1\n" and result.stderr.count("runs on the CPU") == 1


def test_the_example(rig):
    result = rig.run(sys.executable, REPO / "examples/executor.py")
    assert sum(int(line.split()[3]) for line in result.stdout.splitlines()) == 16
    assert "16/16" in result.stderr


def test_progress_counts_failures_and_raises_none(rig, script):
    command = script("""
        import berth
        with berth.Executor(1) as pool:
            berth.progress((pool.submit(divmod, 1, n) for n in range(3)), desc="dividing")
    """)
    bar = rig.run(*command).stderr.splitlines()[-1]
    assert "dividing" in bar and "3/3" in bar and "failed=1" in bar


def test_a_notebook_runs_its_own_functions_under_a_widget(rig, script):
    command = script("""
        import jupyter_client
        cell = '''
        import berth
        def square(n): return n * n
        with berth.Executor(1) as pool:
            futures = [pool.submit(square, n) for n in range(4)]
            berth.progress(futures)
        print([future.result() for future in futures])
        '''
        manager = jupyter_client.KernelManager(transport="ipc")
        manager.start_kernel()
        kernel = manager.client()
        kernel.start_channels()
        kernel.wait_for_ready()
        kernel.execute_interactive(cell, output_hook=lambda note: print(note["content"]))
        manager.shutdown_kernel(now=True)
    """)
    shown = rig.run(*command).stdout
    assert "[0, 1, 4, 9]" in shown and "application/vnd.jupyter.widget-view+json" in shown


def test_an_auto_worker_inside_a_job_grows(rig, script):
    command = script("""
        import subprocess, sys, berth
        def hold(size):
            return subprocess.run(["puppet", f"alloc={size}"]).returncode
        with berth.Executor(1, gpu_mem="auto") as pool:
            sys.exit(pool.submit(hold, sys.argv[1]).result())
    """)
    for size in ("1G", "14G"):
        rig("submit", "--wait", "--", *command, size)

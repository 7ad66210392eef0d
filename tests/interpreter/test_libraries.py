"""The real libraries work in a sandboxed fork, on their share of the cores."""

from importlib import metadata, util

import psutil
import pytest
from support import need


def test_the_machine_is_described(full):
    assert full.machine.packages["scikit-learn"] == metadata.version("scikit-learn")
    assert (full.machine.memory, full.machine.network) == (2**30, False)


def test_common_libraries_are_warm_and_see_their_share_of_cores(full):
    code = """
        import os, sys
        print({"pandas", "sklearn.ensemble", "lightgbm"} <= sys.modules.keys())
        import joblib, lightgbm, numpy, threadpoolctl
        x = numpy.random.rand(200, 5)
        lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(x, x @ x[0])
        print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
        print(os.cpu_count(), joblib.effective_n_jobs(-1), joblib.cpu_count(True))
    """
    n = full.machine.cores
    assert full.output(code) == f"True\n{{{n}}}\n{n} {n} {n}\n"


def test_joblib_and_managers_work(full):
    code = """
        import joblib, multiprocessing, numpy
        big = numpy.ones(10**6)
        print(joblib.Parallel(2)(joblib.delayed(lambda a, n: int(a.sum()) * n)(big, n) for n in range(3)))
    """
    expected = "[0, 1000000, 2000000]\n"
    if full.runner.isolation.namespaces or full.runner.isolation.landlock >= 9:
        code += "    print(multiprocessing.Manager().list([1]))"
        expected += "[1]\n"
    assert full.output(code) == expected


def test_the_parents_pages_are_not_counted_for_each_fork(full):
    full.output("import os, time\nfor _ in range(4): os.fork()\ntime.sleep(0.5)")


def test_the_seed_decides_the_random_numbers(full):
    code = "import numpy, random; print(random.random(), numpy.random.rand())"
    first, again, other = (full.output(code, seed=seed).split() for seed in (1, 1, 2))
    assert first == again and not set(first) & set(other)


def test_torch_is_imported_once_wanted_and_seeded(full):
    need(util.find_spec("torch"), "torch")
    code = """
        import sys
        assert {"torch", "torch._dynamo"} <= sys.modules.keys()
        import torch
        model = torch.nn.Linear(2, 1)
        optimiser = torch.optim.Adam(model.parameters())
        for batch in torch.utils.data.DataLoader(torch.rand(4, 2), batch_size=2, num_workers=WORKERS):
            model(batch).sum().backward()
            optimiser.step()
        print(torch.get_num_threads(), model.bias.item())
    """.replace("WORKERS", str(int(full.runner.isolation.namespaces or full.runner.isolation.landlock >= 9)))
    first, again, other = (full.output(code, seed=seed) for seed in (1, 1, 2))
    assert first == again != other and first.startswith(f"{full.machine.cores} ")


@pytest.mark.parametrize(
    ("name", "fit", "threads"),
    [
        (
            "catboost",
            "catboost.CatBoostRegressor(iterations=3, verbose=0)",
            "json.loads(model.get_metadata()['params'])['system_options']['thread_count']",
        ),
        (
            "xgboost",
            "xgboost.XGBRegressor(n_estimators=3)",
            "max(pool['num_threads'] for pool in threadpoolctl.threadpool_info())",
        ),
    ],
    ids=["catboost", "xgboost"],
)
def test_boosters_use_their_share_of_cores(full, name, fit, threads):
    need(util.find_spec(name), name)
    code = f"""
        import json, numpy, sklearn, threadpoolctl, {name}
        x = numpy.random.rand(200, 5)
        model = sklearn.clone({fit}).fit(x, x[:, 0])
        print({threads})
    """
    assert full.output(code) == f"{full.machine.cores}\n"


def test_the_parent_has_one_thread_and_so_is_safe_to_fork(full):
    full.output("import pandas  # torch.optim, catboost, xgboost")
    threads = [
        child.num_threads() for child in psutil.Process().children() if "/warm" in " ".join(child.cmdline())
    ]
    assert set(threads) == {1}


def test_pyarrow_works_on_its_share_of_cores(full):
    code = """
        import os, pandas, pyarrow
        frame = pandas.DataFrame({"word": ["a", "b"] * 50_000})
        frame.to_parquet("rows.parquet")
        if not (child := os.fork()):
            os._exit(len(pandas.read_parquet("rows.parquet")) != 100_000)
        print(os.waitpid(child, 0)[1], pandas.read_parquet("rows.parquet").equals(frame), pyarrow.cpu_count())
    """
    assert full.output(code) == f"0 True {full.machine.cores}\n"


def test_pyarrows_memory_counts_while_it_is_held_and_no_longer(full):
    start = "import numpy, pyarrow, time\nmake = lambda: pyarrow.repeat(1.0, 75_000_000)\n"  # 600 MB
    full.output(start + "make()\nheld = numpy.ones(75_000_000)\ntime.sleep(0.5)")
    assert full.run(start + "held = make(), make()\ntime.sleep(30)").error.startswith("Out of memory")

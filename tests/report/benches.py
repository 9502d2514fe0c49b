"""Benchmark folders with errors of our choosing."""

from pavesearch.records.bench import BenchFile, BenchFolder, OptimizerSpec
from pavesearch.records.journal import JournalWriter
from pavesearch.records.spec import About
from pavesearch.study.bench_plan import plan_bench
from pavesearch.study.settings import Protocol


def write_bench(path, errors, repeats=3):
    """`errors` maps a name to its error when shifted and when centred. Repeat r has r + 1 times as much."""
    spec = plan_bench("classic", None, [], Protocol(budget=3, repeats=repeats)).spec
    arms = tuple(OptimizerSpec(name=name, settings={"population": 50}, version="") for name in errors)
    texts = dict.fromkeys(["owner", "created", "command", "source", "grouping"], "")
    folder = BenchFolder(path)
    about = About(**texts, recipe=None, notes=(), versions={})
    folder.write_bench(BenchFile(spec=spec.model_copy(update={"arms": arms}), about=about))
    journal = JournalWriter(folder.journal)
    for repeat, function, centred in spec.cases():
        for name, pair in errors.items():
            value = pair[centred] * (repeat + 1)
            case = {"arm": name, "repeat": repeat, "function": function, "centred": centred, "seed": 0}
            found = {"value": value, "position": [], "trace": [None, 9 * value, value]}
            journal.append(case | found | {"evaluations": 3, "seconds": 0.01})
    journal.close()
    return folder

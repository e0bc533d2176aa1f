"""The research kit and ranking, beside plain scripts: warm at two sizes, and cold as commands.

    python -m benchmarks.wide DATA
    python -m benchmarks.wide DATA --only audit --only cold

Every figure is the median of three runs, in which trope and the script alternate.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import trope
from benchmarks.report import print_hardware
from benchmarks.wide import inputs, model_baselines, table_baselines
from benchmarks.wide.features import FEATURES
from benchmarks.wide.measuring import measure_alternately, measure_call, run_python

LARGE_FACTOR = 10
COLD_FEATURES = ("filter", "agreement", "split")
WARM_HEADER = ("Call", "Size", "Plain, s", "trope, s", "Speed", "Plain, MB", "trope, MB")
COLD_HEADER = ("Command", "Size", "Plain, s", "trope, s", "Speed")


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def format_times(plain, ours):
    return f"{plain.seconds:.3g}", f"{ours.seconds:.3g}", f"{plain.seconds / ours.seconds:.1f}x"


def report_warm_calls(name, create_table):
    feature = FEATURES[name]
    module = table_baselines if hasattr(table_baselines, f"run_{name}") else model_baselines
    functions = (getattr(module, f"run_{name}"), feature.run_library)
    for count in (feature.small_count, LARGE_FACTOR * feature.small_count):
        table = create_table(name, count)
        calls = [partial(function, table) for function in functions]
        if count == feature.small_count:
            for call in calls:
                measure_call(call)  # imports the libraries and loads the models
        plain, ours = measure_alternately(calls)
        memory = (f"{plain.megabytes:,.0f}", f"{ours.megabytes:,.0f}")
        print_row(f"`{name}`", f"{count:,} {feature.unit}", *format_times(plain, ours), *memory)


def report_cold_command(name, create_table):
    feature = FEATURES[name]
    table = create_table(name, feature.small_count)

    def run_command(output):
        options = ("-o", output) if name == "split" else ()
        run_python("-m", "trope", "corpus", name, table, *options)

    run_script = partial(run_python, "-m", table_baselines.__name__, name, table)
    for call in (run_script, run_command):
        measure_call(call)  # compiles the bytecode, and reads the files into the page cache
    times = format_times(*measure_alternately([run_script, run_command]))
    print_row(f"`corpus {name}`", f"{feature.small_count:,} {feature.unit}", *times)


def report_startup():
    calls = {
        "`import trope`": lambda _: run_python("-c", "import trope"),
        "`trope --help`": lambda _: run_python("-m", "trope", "--help"),
    }
    for label, measurement in zip(calls, measure_alternately(calls.values()), strict=True):
        print_row(label, "", "", f"{measurement.seconds:.2f}", "")


def main(data_directory, names):
    names = names or [*FEATURES, "cold"]
    print_hardware()
    with tempfile.TemporaryDirectory() as root:

        def create_table(name, count):
            rows = FEATURES[name].load_rows(data_directory.absolute(), count)
            return inputs.write_table(Path(root, f"{name}-{count}.csv"), rows)

        print_header(WARM_HEADER)
        for name in filter(FEATURES.__contains__, names):
            report_warm_calls(name, create_table)
            trope.unload_models()
            model_baselines.load_pretrained.cache_clear()
        if "cold" in names:
            print_header(COLD_HEADER)
            for name in COLD_FEATURES:
                report_cold_command(name, create_table)
            report_startup()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", metavar="DATA", type=Path)
    parser.add_argument("--only", dest="names", action="append", choices=[*FEATURES, "cold"])
    main(**vars(parser.parse_args()))

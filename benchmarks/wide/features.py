"""Each measured feature: its input, and its call through `import trope`."""

from collections.abc import Callable
from typing import NamedTuple

import trope
from benchmarks.wide import inputs
from benchmarks.wide.settings import READING


class Feature(NamedTuple):
    """Its baseline is `run_NAME` in `table_baselines` or `model_baselines`.

    Attributes:
        small_count: The size of the small input, in `unit`.
        unit: What the size counts.
        load_rows: Returns the input's rows, given DATA and a size.
        run_library: Takes the input table, and a path to which it may write.
    """

    small_count: int
    unit: str
    load_rows: Callable
    run_library: Callable


def _run_rank(table, _):
    fields = {name: READING[name] for name in ("grounding", "scene")}
    return trope.rank(READING["text"], table, precision="float32", **fields)


FEATURES = {
    "filter": Feature(
        1000, "sentences", inputs.sample_sentences, lambda table, _: trope.filter_corpus(table)
    ),
    "agreement": Feature(
        10_000, "items", inputs.simulate_ballots, lambda table, _: trope.agreement(table)
    ),
    "study": Feature(10_000, "items", inputs.simulate_ballots, lambda table, _: trope.study(table)),
    "audit": Feature(
        500, "rows", inputs.sample_advertisements, lambda table, _: trope.audit(table)
    ),
    "split": Feature(
        500, "rows", inputs.sample_advertisements, lambda table, output: trope.split(table, output)
    ),
    "stats": Feature(
        200, "rows", inputs.sample_advertisements, lambda table, _: trope.describe_corpus(table)
    ),
    "evaluate": Feature(
        30, "texts", inputs.sample_sentences, lambda table, _: trope.evaluate(table)
    ),
    "rank": Feature(2, "images", inputs.sample_illustrations, _run_rank),
    "retrieval": Feature(
        2, "metaphors", inputs.sample_illustrations, lambda table, _: trope.retrieval(table)
    ),
    "figqa": Feature(5, "questions", inputs.sample_questions, lambda table, _: trope.figqa(table)),
}

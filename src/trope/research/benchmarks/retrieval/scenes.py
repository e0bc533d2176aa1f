"""Each system's scenes for the metaphors and their negatives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trope.data.gallery import POSITIVE_KIND
from trope.reading.reader import Reader
from trope.reading.record import Reading
from trope.reading.words import extract_content_words, mentions_phrase
from trope.research.benchmarks.proportions import Proportion, estimate_proportion
from trope.research.benchmarks.retrieval.negatives import create_negatives
from trope.research.benchmarks.retrieval.systems import run_system


class Statement(NamedTuple):
    """A metaphor or one of its negatives, as one system reads it.

    Attributes:
        reference: the reference reading of the metaphor.
        kind: "positive", "negative tenor" or "negative vehicle".
        reading: the system's reading of the statement.
    """

    reference: Reading
    kind: str
    reading: Reading


@dataclass(frozen=True)
class SystemScenes:
    """The scenes of all systems.

    Attributes:
        statements: for each system, the statements for which it gave a scene.
        vehicle_rates: for each system, the proportion of its scenes that name the vehicle.
        notes: messages for the results.
    """

    statements: dict[str, list[Statement]] = field(default_factory=dict)
    vehicle_rates: dict[str, Proportion] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def collect_scenes(
    table_readings: Sequence[Reading],
    systems: Sequence[str],
    reader: Reader,
    negatives_seed: int | None,
) -> SystemScenes:
    """Run each system on each metaphor and on its negatives.

    Args:
        table_readings: one that has a vehicle and a grounding is its metaphor's reference. For the
            others, `reader` makes the reference.
        systems: the names that `run_system` accepts.
        reader: the chat model of the "trope" and "objects" systems.
        negatives_seed: None creates no negatives.
    """
    scenes = SystemScenes()
    incomplete_texts = [
        item.text for item in table_readings if not (item.vehicle and item.grounding)
    ]
    trope_readings = run_system("trope", incomplete_texts, reader)
    if incomplete_texts:
        scenes.notes.append(
            f"trope read {len(incomplete_texts):,} of the references, which biases the comparison"
            " in its favor."
        )
    candidates = [trope_readings.get(item.text, item) for item in table_readings]
    requests = _list_requests([item for item in candidates if item], negatives_seed)
    texts = list(dict.fromkeys(text for _, _, text in requests))

    for system in systems:
        readings = dict(trope_readings) if system == "trope" else {}
        readings |= run_system(system, [text for text in texts if text not in readings], reader)
        statements = []
        for reference, kind, text in requests:
            reading = readings[text]
            if reading:
                statements.append(Statement(reference, kind, reading))
        failure_count = len(requests) - len(statements)
        if failure_count:
            scenes.notes.append(
                f"{system} gave no scene for {failure_count:,} of {len(requests):,} statements."
            )
        scenes.statements[system] = statements
        vehicle_rate = estimate_vehicle_rate(statements)
        if vehicle_rate:
            scenes.vehicle_rates[system] = vehicle_rate
    return scenes


def estimate_vehicle_rate(statements: Sequence[Statement]) -> Proportion | None:
    """Estimate how often a scene names the vehicle, among metaphors whose sentence names it."""
    outcomes = []
    for reference, kind, reading in statements:
        vehicle_words = _list_vehicle_words(reference)
        if kind == POSITIVE_KIND and vehicle_words:
            outcomes.append(any(mentions_phrase(reading.scene, word) for word in vehicle_words))
    return estimate_proportion(outcomes) if outcomes else None


def _list_vehicle_words(reading: Reading) -> list[str]:
    words = []
    for vehicle in reading.vehicle:
        words += extract_content_words(vehicle)
    return [word for word in words if mentions_phrase(reading.text, word)]


def _list_requests(
    references: Sequence[Reading], negatives_seed: int | None
) -> list[tuple[Reading, str, str]]:
    """Return (reference, kind, text) for each metaphor and then each of its negatives."""
    negatives = None if negatives_seed is None else create_negatives(references, negatives_seed)
    requests = []
    for index, reference in enumerate(references):
        requests.append((reference, POSITIVE_KIND, reference.text))
        if negatives:
            requests += [(reference, kind, text) for kind, text in negatives[index]]
    return requests

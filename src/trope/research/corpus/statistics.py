"""`trope.describe_corpus`: MultiMM's Table 1 and Figures 3 to 5, for any annotated table."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from trope import files
from trope.data.paths import is_table_name
from trope.data.tables import PathInput, TableSources, list_input_files, list_sources
from trope.data.templates import load_template
from trope.data.text import normalize_text
from trope.errors import TropeError
from trope.models.spec import MINILM
from trope.records import Record
from trope.research.corpus.alignment import LabelAligner, read_glossary
from trope.research.corpus.comparison import CultureComparison, compare_cultures
from trope.research.corpus.culture_statistics import (
    AnnotatedRow,
    CultureStatistics,
    compute_culture_statistics,
)
from trope.research.corpus.items import Corpus

MAX_CULTURE_COUNT = 20
PLURAL_SUFFIXES = {"ies": "y", "ves": "f", "s": ""}
"""Each English plural suffix, and its replacement in the singular."""


@dataclass(frozen=True)
class CorpusStatistics(Record):
    """The description of an annotated corpus.

    Attributes:
        cultures: The counts of each culture, English first.
        comparisons: The first culture compared with each of the others.
    """

    cultures: tuple[CultureStatistics, ...]
    comparisons: tuple[CultureComparison, ...]


def describe_corpus(
    tables: TableSources,
    output: PathInput | None = None,
    *,
    glossary: TableSources | None = None,
    encoder: PathInput | None = None,
    overwrite: bool = False,
) -> CorpusStatistics:
    """Count an annotated corpus by culture, and compare the cultures' metaphors.

    Args:
        tables: Files, directories or in-memory tables with a `metaphor` label, and optionally
            `sentiment`, `source`, `target`, `culture` and `split`.
        output: An HTML report to write.
        glossary: A table of `label` and `translation`, which matches labels across cultures.
        encoder: The hub id or directory of a multilingual text encoder, which matches the labels
            that `glossary` lacks. By default MiniLM, or none if there is a glossary.
        overwrite: Replace `output` if it exists. An input is never replaced.

    Returns:
        The counts and the comparisons.

    Raises:
        TropeError: If a table cannot be read, a label is invalid, there are over 20 cultures,
            the encoder cannot be loaded, or `output` cannot be written.
    """
    sources = list_sources(tables)
    glossary_sources = [] if glossary is None else list_sources(glossary)
    if output is not None:
        if Path(output).suffix.lower() != ".html":
            raise TropeError(f"{output} is not an HTML file. Give an `output` that ends in .html.")
        # A report from an earlier run in an input directory is not an input.
        input_tables = filter(is_table_name, list_input_files(sources + glossary_sources))
        files.require_distinct_from_inputs(Path(output), input_tables)
        files.require_output_available(Path(output), overwrite)
    rows_by_culture = _group_rows_by_culture(Corpus(sources))
    translations = read_glossary(glossary_sources) if glossary_sources else {}
    default_encoder = None if translations else MINILM
    aligner = LabelAligner(translations, os.fspath(encoder) if encoder else default_encoder)
    statistics = CorpusStatistics(
        cultures=tuple(map(compute_culture_statistics, rows_by_culture, rows_by_culture.values())),
        comparisons=_compare_with_first_culture(rows_by_culture, aligner),
    )
    if output is not None:
        _write_report(Path(output), statistics, overwrite)
    return statistics


def _group_rows_by_culture(corpus: Corpus) -> dict[str, list[AnnotatedRow]]:
    cultures = sorted(set(corpus.cultures), key=lambda culture: (culture != "en", culture))
    if len(cultures) > MAX_CULTURE_COUNT:
        raise TropeError(
            f"The culture column has {len(cultures):,} values, and the limit is"
            f" {MAX_CULTURE_COUNT}. Merge some."
        )
    sources = list(map(normalize_text, corpus.get_column("source", required=False)))
    targets = list(map(normalize_text, corpus.get_column("target", required=False)))
    vocabulary = {*sources, *targets}
    metaphors, sentiments = corpus.parse_metaphor_labels(), corpus.parse_sentiment_labels()
    rows_by_culture: dict[str, list[AnnotatedRow]] = {culture: [] for culture in cultures}
    for index, entry in enumerate(corpus.entries):
        row = AnnotatedRow(
            text=entry.text or "",
            metaphor=metaphors[index],
            sentiment=sentiments[index],
            source=_singularize_label(sources[index], vocabulary),
            target=_singularize_label(targets[index], vocabulary),
            split=corpus.splits[index],
        )
        rows_by_culture[corpus.cultures[index]].append(row)
    return rows_by_culture


def _singularize_label(label: str, vocabulary: set[str]) -> str:
    """Return the singular of `label` if the corpus has it too, so that both count as one."""
    for plural_suffix, singular_suffix in PLURAL_SUFFIXES.items():
        if label.endswith(plural_suffix):
            singular = re.sub(f"(?<=..){plural_suffix}$", singular_suffix, label)
            if singular in vocabulary:
                return singular
    return label


def _compare_with_first_culture(
    rows_by_culture: dict[str, list[AnnotatedRow]], aligner: LabelAligner
) -> tuple[CultureComparison, ...]:
    """Compare the cultures that have any metaphor with both a source and a target."""
    pairs_by_culture = {}
    for culture, rows in rows_by_culture.items():
        pairs = [
            (row.source, row.target) for row in rows if row.metaphor and row.source and row.target
        ]
        if pairs:
            pairs_by_culture[culture] = pairs
    cultures = list(pairs_by_culture)
    return tuple(
        compare_cultures((cultures[0], other), pairs_by_culture, aligner) for other in cultures[1:]
    )


def _write_report(path: Path, statistics: CorpusStatistics, overwrite: bool) -> None:
    template = load_template("research/corpus/statistics.html")
    stream = template.stream(vars(statistics), title=path.stem)
    with files.atomic_write(path, overwrite) as temporary_path:
        stream.dump(str(temporary_path), "utf-8")

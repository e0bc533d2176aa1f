"""Conversion of what the user asks to illustrate or rank into a `Reading`."""

import os
from collections.abc import Iterable

from trope.data.frames import is_in_memory_table
from trope.data.sources import SENTENCE_COLUMNS, iter_sentences
from trope.data.tables import TableSources, list_sources
from trope.errors import TropeError
from trope.reading.options import ReadingOptions
from trope.reading.reader import Reader
from trope.reading.record import Reading
from trope.reading.tables import ReadingDraft, parse_subject
from trope.records import Failure

Subject = str | Reading
"""A sentence, or a reading of one."""


def get_reading(subject: Subject, reader: Reader, options: ReadingOptions) -> Reading | Failure:
    """Read a sentence, or apply `options` to an existing reading."""
    if isinstance(subject, ReadingDraft):
        return subject.complete(reader, vars(options))
    if not isinstance(subject, Reading):
        # Alone, because in a batch rounding could make a reading depend on the other texts.
        return reader.read([subject], **vars(options))[0]
    try:
        return options.apply_to(subject)
    except TropeError as error:
        return Failure(subject.text, str(error))


def needs_reader(subject: Subject, options: ReadingOptions) -> bool:
    """Return whether `get_reading` runs the reader's model."""
    return isinstance(subject, str | ReadingDraft) and options.needs_model


def get_text(subject: Subject) -> str:
    """Return the sentence of `subject`."""
    return subject.text if isinstance(subject, Reading) else subject


def list_subjects(
    sources: Subject | Iterable[Subject] | TableSources, text_column: str | None
) -> list[Subject]:
    """Replace each table with its rows' sentences or readings. A `str` is never a path."""
    if isinstance(sources, Reading):
        return [sources]
    columns = SENTENCE_COLUMNS.with_overrides(None, text_column)
    subjects: list[Subject] = []
    for source in list_sources(sources):
        if isinstance(source, os.PathLike) or is_in_memory_table(source):
            subjects += map(parse_subject, iter_sentences([source], columns))
        else:
            subjects.append(source)
    return subjects

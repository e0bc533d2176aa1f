"""Preparing the store that a server starts with."""

from pathlib import Path

from trope.data import gallery
from trope.data.tables import PathInput, TableSources, list_sources, read_tables
from trope.research.annotation.ad_sources import load_ad_sources
from trope.research.annotation.store import AnnotationStore
from trope.research.annotation.study_table import replace_study


def prepare_store(path: PathInput, annotate: TableSources, study: TableSources) -> AnnotationStore:
    """Open and migrate a store, and load the advertisements and the study into it.

    Args:
        path: the SQLite file. It is not created unless there is something to load.
        annotate: advertisements to add: images, directories or tables.
        study: the tables of the study. With none, the store's study stays as it is.

    Raises:
        TropeError: the store or a source cannot be read.
    """
    store = AnnotationStore(Path(path).absolute())
    with store.open_transaction(write=True):
        pass  # an unusable store fails now, and not on the first request
    if ad_sources := list_sources(annotate):
        load_ad_sources(store, ad_sources)
    if study_sources := list_sources(study):
        tables = read_tables(study_sources, gallery.TEXT_COLUMNS)
        replace_study(store, gallery.read_gallery_images(tables))
    return store

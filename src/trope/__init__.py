"""Metaphor in words and pictures: illustrate a metaphor, or detect one in an advertisement."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trope.config import Chat as Chat
    from trope.config import Drawing as Drawing
    from trope.data.document_text import extract_text as extract_text
    from trope.data.images import overlay_heat_map as overlay_heat_map
    from trope.data.table_file import TableFile as TableFile
    from trope.detection.api import detect as detect
    from trope.detection.detector import Detector as Detector
    from trope.detection.evaluation import evaluate as evaluate
    from trope.detection.finding import FoundMetaphor as FoundMetaphor
    from trope.detection.finding import find_metaphors as find_metaphors
    from trope.detection.metrics import Evaluation as Evaluation
    from trope.detection.record import Detection as Detection
    from trope.detection.record import ExplainedDetection as ExplainedDetection
    from trope.detection.training import train as train
    from trope.diagnosis import clear_cache as clear_cache
    from trope.diagnosis import doctor as doctor
    from trope.errors import TropeError as TropeError
    from trope.illustration.api import illustrate as illustrate
    from trope.illustration.illustrator import Illustrator as Illustrator
    from trope.illustration.ranking import Ranked as Ranked
    from trope.illustration.ranking import rank as rank
    from trope.illustration.record import Illustration as Illustration
    from trope.jobs.api import batch as batch
    from trope.jobs.summary import Summary as Summary
    from trope.models.registry import unload_models as unload_models
    from trope.reading.api import explain as explain
    from trope.reading.distillation import distill as distill
    from trope.reading.reader import Reader as Reader
    from trope.reading.record import Reading as Reading
    from trope.records import Failure as Failure
    from trope.records import as_dict as as_dict
    from trope.records import to_dataframe as to_dataframe
    from trope.research.annotation.exports import export as export
    from trope.research.benchmarks.figqa.api import figqa as figqa
    from trope.research.benchmarks.multimm.api import multimm as multimm
    from trope.research.benchmarks.preferences import study as study
    from trope.research.benchmarks.retrieval.api import retrieval as retrieval
    from trope.research.corpus.filtering import filter_corpus as filter_corpus
    from trope.research.corpus.kappa import agreement as agreement
    from trope.research.corpus.shortcuts import audit as audit
    from trope.research.corpus.splitting import split as split
    from trope.research.corpus.statistics import describe_corpus as describe_corpus
    from trope.series.api import illustrate_series as illustrate_series
    from trope.series.drawing import Series as Series
    from trope.web.server import serve as serve

# Imported on first use, since the model libraries take seconds to load.
_MODULES = {
    "Chat": "config",
    "Detection": "detection.record",
    "Detector": "detection.detector",
    "Drawing": "config",
    "Evaluation": "detection.metrics",
    "ExplainedDetection": "detection.record",
    "Failure": "records",
    "FoundMetaphor": "detection.finding",
    "Illustration": "illustration.record",
    "Illustrator": "illustration.illustrator",
    "Ranked": "illustration.ranking",
    "Reader": "reading.reader",
    "Reading": "reading.record",
    "Series": "series.drawing",
    "Summary": "jobs.summary",
    "TableFile": "data.table_file",
    "TropeError": "errors",
    "agreement": "research.corpus.kappa",
    "as_dict": "records",
    "audit": "research.corpus.shortcuts",
    "batch": "jobs.api",
    "clear_cache": "diagnosis",
    "describe_corpus": "research.corpus.statistics",
    "detect": "detection.api",
    "distill": "reading.distillation",
    "doctor": "diagnosis",
    "evaluate": "detection.evaluation",
    "explain": "reading.api",
    "export": "research.annotation.exports",
    "extract_text": "data.document_text",
    "figqa": "research.benchmarks.figqa.api",
    "filter_corpus": "research.corpus.filtering",
    "find_metaphors": "detection.finding",
    "illustrate": "illustration.api",
    "illustrate_series": "series.api",
    "multimm": "research.benchmarks.multimm.api",
    "overlay_heat_map": "data.images",
    "rank": "illustration.ranking",
    "retrieval": "research.benchmarks.retrieval.api",
    "serve": "web.server",
    "split": "research.corpus.splitting",
    "study": "research.benchmarks.preferences",
    "to_dataframe": "records",
    "train": "detection.training",
    "unload_models": "models.registry",
}
__all__ = list(_MODULES)

# The library prints nothing unless the application configures logging.
logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'trope' has no attribute {name!r}")
    return getattr(import_module(f"trope.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

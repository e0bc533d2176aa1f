"""The spaCy pipeline that finds (object, attribute) pairs in a prompt."""

import shlex
import shutil
import sys
import threading
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from trope.errors import TropeError
from trope.files import compute_fingerprint
from trope.illustration.prompt import Prompt, compose_prompt
from trope.models import hub, registry
from trope.models.spec import PARSERS, SMALL_PARSER
from trope.reading.record import Reading

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

    from trope.illustration.pairs import TokenPair


class PromptParser:
    """Owns a spaCy pipeline, which is loaded on first use. Thread safe.

    Args:
        source: a pipeline's package name or directory. None selects the first of `PARSERS` that
            is installed, or else downloads the small one.
    """

    def __init__(self, source: str | None = None) -> None:
        self._source = source
        self._pipeline: Language | None = None
        self._tokenizer: Language | None = None
        self._revision = ""
        self._lock = threading.RLock()

    def load(self) -> "Language":
        """Load the pipeline if necessary, and return it.

        Raises:
            TropeError: the pipeline is not installed and cannot be downloaded.
        """
        with self._lock:
            if self._pipeline is None:
                self._revision = _get_file_state(self._source)
                self._pipeline = _load_pipeline(self._source)
            return self._pipeline

    def get_name(self) -> str:
        """Return the loaded pipeline's name, such as "en_core_web_sm"."""
        pipeline = self.load()
        return f"{pipeline.lang}_{pipeline.meta['name']}"

    def get_fingerprint(self) -> str:
        """Return a hash that identifies the pipeline, without loading it."""
        revision = _get_file_state(self._source) if self._pipeline is None else self._revision
        source = self._source or _find_installed_pipeline() or SMALL_PARSER
        return compute_fingerprint(source, revision)

    def parse_prompt(self, prompt: Prompt, reading: Reading) -> "tuple[Doc, list[TokenPair]]":
        """Return the parse of `prompt.content`, and the pairs in it."""
        from trope.illustration.pairs import find_pairs

        with self._lock:
            parse = self.load()(prompt.content)
        # If a user-written reading has no tenor, any noun of its sentence may be the tenor.
        tenor = reading.tenor or f"{reading.text} {reading.grounding}"
        return parse, find_pairs(parse, prompt.scene, tenor)

    def tokenize(self, text: str) -> "Doc":
        """Split English text into words, which needs no pipeline."""
        from spacy.lang.en import English

        with self._lock:
            self._tokenizer = self._tokenizer or English()
            return self._tokenizer(text)

    def propose_pairs(self, reading: Reading) -> tuple[tuple[str, str], ...]:
        """Return the (object, attribute) pairs of `reading`, without loading an image model."""
        _, pairs = self.parse_prompt(compose_prompt(reading.scene, reading.grounding), reading)
        return tuple((noun.text, attribute.text) for noun, attribute in pairs)


def get_parser(source: str | None = None) -> PromptParser:
    """Return the registry's `PromptParser` for `source`."""
    key = (source, _get_file_state(source))
    return registry.get_or_create(PromptParser, key, lambda: PromptParser(source))


def _get_file_state(source: str | None) -> str:
    return hub.get_local_state(source) if source else ""


def _find_installed_pipeline() -> str | None:
    for name in PARSERS:
        if find_spec(name):
            return name
    return None


def _load_pipeline(source: str | None) -> "Language":
    import spacy

    name_or_path = source or _find_installed_pipeline() or _download_default_pipeline()
    try:
        with warnings.catch_warnings():
            # The hub's copy is from an earlier minor version of spaCy, and still loads.
            warnings.filterwarnings("ignore", r"\[W095\]")
            return spacy.load(name_or_path, exclude=["ner", "lemmatizer"])
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0][:200]
        package = source if source and source.isidentifier() else SMALL_PARSER
        raise TropeError(
            f"Cannot load the spaCy pipeline {name_or_path} ({cause})."
            f" Run `{_get_install_command(package)}`, or choose another with `parser`."
        ) from error


def _get_install_command(package: str) -> str:
    """Return a command that installs into this environment, which need not be the active one."""
    active_python = shutil.which("python")
    is_active = active_python and Path(active_python).parent == Path(sys.executable).parent
    return f"{'python' if is_active else shlex.quote(sys.executable)} -m spacy download {package}"


def _download_default_pipeline() -> Path:
    from huggingface_hub import snapshot_download

    try:
        directory = hub.fetch_files(
            snapshot_download, f"spacy/{SMALL_PARSER}", "parser", ignore_patterns=["*.whl"]
        )
    except TropeError as error:
        raise TropeError(
            "Binding needs a spaCy pipeline, and none is installed or can be downloaded."
            f" Run `{_get_install_command(SMALL_PARSER)}`, or pass `binding=False`."
        ) from error
    return Path(directory)

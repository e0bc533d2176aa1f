"""`trope.illustrate_series`."""

from collections.abc import Mapping

from trope.config import Chat, Drawing
from trope.data.document_text import DocumentSource
from trope.data.paths import PathInput
from trope.illustration.options import IllustrationOptions
from trope.reading.api import ReaderInput
from trope.series.drawing import Series, SeriesRunner


def illustrate_series(
    source: DocumentSource,
    find: int,
    output: PathInput | None = None,
    *,
    characters: Mapping[str, str] | None = None,
    drawing: Drawing | None = None,
    seed: int = 0,
    candidates: int = 1,
    judge: Chat | None = None,
    retries: int = 0,
    reader: ReaderInput = None,
    culture: str | None = None,
    composition: str = "meaning",
    overwrite: bool = False,
) -> Series:
    """Draw the most vivid metaphors of a document in one style, with a contact sheet.

    Each sentence is read with its neighbours, and a recurring character has the same description
    in every scene.

    Args:
        source: a document's path or its text, as for `find_metaphors`.
        find: the number of metaphors to draw, from 1 to 100. A repeated sentence counts once.
        output: a directory for the images and the contact sheet. It may also be a PNG file for the
            contact sheet, or a table or report, with the images in `NAME-pictures` beside it. None
            saves nothing.
        characters: an English description for each name, such as {"Mara": "a tall woman in a
            green coat"}. The narrator is "I". By default, the reader writes them.
        drawing: the image model and its settings. Without a `style`, the series is in ink and
            watercolour.
        seed: the seed of the initial noise, which all images share.
        candidates: how many images to generate for each metaphor, of which the best is kept.
        judge: a served vision model that checks each image.
        retries: how often a scene that fails the `judge` is rewritten and drawn again.
        reader: a chat model's hub id or directory, a `Chat` or a `Reader`.
        culture: the code of the language whose associations apply. By default, the text's.
        composition: "meaning", "fusion" or "juxtaposition".
        overwrite: whether the file `output` may be replaced.

    Returns:
        The illustrations in the document's order, and the contact sheet.

    Raises:
        TropeError: an argument is invalid, the document is unreadable or has no metaphor, a model
            is unavailable, or `output` cannot be written.
    """
    options = IllustrationOptions(
        drawing=drawing or Drawing(),
        reader=reader,
        culture=culture,
        composition=composition,
        candidates=candidates,
        judge=judge,
        retries=retries,
    )
    runner = SeriesRunner(options, [seed], output, overwrite)
    readings = runner.read_metaphors(source, find, characters)
    return runner.finish_series(list(runner.iter_illustrations(readings)))

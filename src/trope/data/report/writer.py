"""Writing a report: its summary, comparison and method, and a card for each row."""

import base64
import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from pathlib import Path

from trope.data.cards import create_card
from trope.data.formatting import escape_surrogates
from trope.data.report.comparison import Comparison
from trope.data.report.options import ReportOptions
from trope.data.rows import Row
from trope.data.summary import VerdictSummary
from trope.data.templates import load_template, read_asset
from trope.data.verdicts import is_detection

THUMBNAIL_SIZE = 320


def write_report(path: Path, rows: Iterable[Row], options: ReportOptions) -> None:
    """Write a self-contained report, holding one row in memory at a time.

    Args:
        path: the HTML file.
        rows: detections, readings, illustrations or failures, as dicts.
        options: the title, the groups to compare and the detector.
    """
    content = _ReportContent(options)
    script = read_asset("data/report/report.js")
    # The summary precedes the cards, and is complete only once all of them are rendered.
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=path.parent) as card_file:
        card_file.writelines(content.render_cards(rows))
        card_file.seek(0)
        stream = load_template("data/report/report.html").stream(
            title=escape_surrogates(options.title or path.stem),
            date=date.today(),
            version=version("trope"),
            method=options.method,
            content=content,
            card_lines=card_file,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        stream.dump(str(path), "utf-8")


class _ReportContent:
    """Renders the cards, and accumulates what the sections above them show."""

    def __init__(self, options: ReportOptions) -> None:
        self.summary = VerdictSummary()
        self.comparison = Comparison(options.by) if options.by else None
        self.markings: set[str] = set()
        self.text_only_count = 0
        self._ocr_row_indices = options.ocr_row_indices

    def render_cards(self, rows: Iterable[Row]) -> Iterator[str]:
        template = load_template("data/report/item.html")
        for index, row in enumerate(rows):
            is_ocr_text = index in self._ocr_row_indices
            card = create_card(row, row.get("image"), THUMBNAIL_SIZE, is_ocr_text)
            self.summary.add_row(row)
            self.markings |= card.markings
            if is_detection(row) and not row.get("image"):
                self.text_only_count += 1
            label = None
            if self.comparison:
                grouping = self.comparison.grouping
                label = grouping.row_labels[index]
                self.comparison.add_row(row, label)
                if label:
                    card = replace(card, details={grouping.name: [label]} | card.details)
            sentiment = row.get("sentiment") if is_detection(row) else None
            yield template.render(card=card, group=label, sentiment=sentiment)

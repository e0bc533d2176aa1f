"""The Detect tab's components."""

import gradio as gr

from trope.web.exports import DEFAULT_REPORT_TITLE
from trope.web.messages import FIELD_LABELS
from trope.web.tabs.wiring import create_action_view, create_drop_zone
from trope.web.views import render_view
from trope.web.workspace.ads import ALL_VERDICTS, SORT_KEYS

PLACEHOLDER = "Each advertisement gets a card here. Click a card to enlarge and correct it."
VERDICT_FILTERS = (ALL_VERDICTS, "Metaphor", "Literal", "Uncertain")


class DetectForm:
    """The tab's components, created in the current Gradio context.

    Attributes:
        editor_fields: the editor's text boxes, by their name in `CORRECTABLE_FIELDS`.
        editor_state: JSON with the open advertisement's `key`, and the `values` with which its
            text boxes were filled. It is empty while the editor is closed.
    """

    def __init__(self) -> None:
        self.editor_state = gr.Textbox(visible="hidden", container=False)
        with gr.Row():
            with gr.Column(scale=1, min_width=260):
                self._create_input_components()
            with gr.Column(scale=3):
                self.summary_view = gr.HTML()
                with gr.Row(visible=False) as self.toolbar:
                    self.verdict_filter = gr.Radio(
                        VERDICT_FILTERS, value=ALL_VERDICTS, label="Show", scale=2, min_width=300
                    )
                    self.sort_order = gr.Dropdown(list(SORT_KEYS), label="Sort", filterable=False)
                with gr.Row(visible=False, variant="panel", elem_id="ad-editor") as self.editor:
                    self._create_editor_components()
                self.cards_view = create_action_view(
                    "open_ad", value=render_view("placeholder", PLACEHOLDER)
                )

    def _create_input_components(self) -> None:
        self.drop_zone = create_drop_zone("Advertisements", multiple=True)
        self.ocr = gr.Checkbox(True, label=FIELD_LABELS["ocr"], container=False)
        self.status_view = create_action_view("stop_scoring")
        self.refusal_view = gr.HTML()
        with gr.Group():
            self.words = gr.Textbox(label="Words alone", lines=2, placeholder="Time is money")
            self.score_button = gr.Button("Score these words")
        self.words_view = gr.HTML(elem_id="words-verdict")
        with gr.Column(visible=False) as self.download_column:
            self.report_title = gr.Textbox(
                label="Report title",
                placeholder=DEFAULT_REPORT_TITLE,
                max_lines=1,
                elem_id="report-title",
            )
            self.download_view = create_action_view("remove_all")

    def _create_editor_components(self) -> None:
        with gr.Column(scale=2):
            self.ad_view = gr.HTML()
        with gr.Column(scale=1, min_width=250):
            with gr.Row():
                self.previous_button = gr.Button("Previous", size="md", min_width=70)
                self.next_button = gr.Button("Next", size="md", min_width=60)
                self.close_button = gr.Button("Close", size="md", min_width=60)
            self.editor_fields = {
                "text": gr.Textbox(label="Its words", lines=4, max_lines=10),
                "source": gr.Textbox(label="Source", info="The borrowed image.", max_lines=1),
                "target": gr.Textbox(label="Target", info="What it is about.", max_lines=1),
            }
            self.save_button = gr.Button("Save and score again", variant="primary")
            self.remove_button = gr.Button("Remove this advertisement", size="sm")

    @property
    def fields(self) -> list[gr.components.Component]:
        """The components that hold what the visitor has typed or chosen."""
        return [
            self.ocr,
            self.words,
            self.report_title,
            self.verdict_filter,
            self.sort_order,
            self.editor_state,
            *self.editor_fields.values(),
        ]

    @property
    def outputs(self) -> list[gr.blocks.Block]:
        """Every component."""
        blocks = [value for value in vars(self).values() if isinstance(value, gr.blocks.Block)]
        return [*blocks, *self.editor_fields.values()]

"""The Illustrate tab's components."""

from typing import Any

import gradio as gr

from trope.config import PRESETS, Drawing
from trope.reading.record import COMPOSITIONS
from trope.web.messages import FIELD_LABELS
from trope.web.tabs.wiring import create_action_view, create_drop_zone
from trope.web.views import render_view

EXAMPLE_METAPHORS = (
    "A blanket of snow covered the streets.",
    "Time is a thief.",
    "The city is a beehive.",
    "书是人类进步的阶梯。",
)
FIELD_DESCRIPTIONS = {
    "binding": "Helps a colour or a texture land on the right thing. It takes longer.",
    "candidates": "Images to rank.",
    "characters": "Who must look the same in every image, one to a line."
    " If empty, they are described for you.",
    "composition": "Meaning shows what is meant, without the borrowed image. Fusion merges the"
    " subject with the borrowed image, and juxtaposition sets the two side by side.",
    "grounding": "What is meant, said literally.",
    "guidance": "Fidelity to the words.",
    "keep_vehicle": "Otherwise the borrowed image is kept out of the picture.",
    "pairs": "Each attribute with its object. If empty, they are found for you.",
    "preset": "Paper is the published method, and slow. Fast and quality use other models.",
    "retries": "If the judge objects.",
    "scene": "What the image shows.",
    "seed": "Varies the image.",
    "size": "Width x height in pixels.",
    "steps": "More add detail.",
    "style": "The medium or the look.",
}


class IllustrateForm:
    """The tab's components, created in the current Gradio context.

    Args:
        default_drawing: the server's settings, which the form starts with.
        has_judge: whether the server has a vision model, without which there are no retries.

    Attributes:
        request_fields: the components that hold a field of `IllustrateRequest`, by its name.
        reading_state: a `ReadingState` as JSON.
    """

    def __init__(self, default_drawing: Drawing, has_judge: bool) -> None:
        self.request_fields: dict[str, Any] = {}
        self.reading_state = gr.Textbox(visible="hidden", container=False)
        with gr.Row():
            with gr.Column():
                with gr.Tab("One metaphor", id="metaphor"):
                    self._create_reading_components()
                with gr.Tab("An article", id="article"):
                    self._create_article_components()
                self._add_field(gr.Radio, "composition", choices=COMPOSITIONS, value="meaning")
                with gr.Accordion("Settings", open=False):
                    self._create_settings_components(default_drawing, has_judge)
            with gr.Column(elem_id="drawings"):
                self._create_result_components()

    def _add_field(self, component_class: Any, name: str, **properties: Any) -> None:
        self.request_fields[name] = component_class(
            label=FIELD_LABELS[name], info=FIELD_DESCRIPTIONS.get(name), **properties
        )

    def _create_reading_components(self) -> None:
        self._add_field(gr.Textbox, "text", placeholder=EXAMPLE_METAPHORS[0], max_lines=1)
        examples_html = render_view("examples", EXAMPLE_METAPHORS)
        self.examples_view = create_action_view("use_example", value=examples_html)
        with gr.Row():
            self.read_button = gr.Button("Read", size="md", min_width=60)
            self.concepts_button = gr.Button("Compare concepts", size="md", min_width=160, scale=2)
            self.draw_button = gr.Button("Draw", variant="primary", size="md", min_width=60)
        self.reading_status_view = gr.HTML()
        self.reading_view = create_action_view("use_concept", "use_suggestion", "draw_concepts")
        with gr.Group():
            self._add_field(gr.Textbox, "grounding")
            self._add_field(gr.Textbox, "scene", lines=2)
            self._add_field(gr.Textbox, "pairs", placeholder="thick snow, empty streets")
            self.scene_button = gr.Button("Write a scene for this grounding", size="md")

    def _create_article_components(self) -> None:
        self.article = gr.Textbox(
            label="Article", placeholder="Paste an article or a poem.", lines=8, max_lines=12
        )
        self.find_button = gr.Button("Find metaphors")
        self.finding_view = gr.HTML(elem_id="finding")
        with gr.Column(visible=False) as self.series_column:
            self.picked_sentences = gr.CheckboxGroup(
                label="Sentences to draw", info="The most vivid come first.", elem_id="sentences"
            )
            self.characters = gr.Textbox(
                label=FIELD_LABELS["characters"],
                info=FIELD_DESCRIPTIONS["characters"],
                placeholder="Mara: a tall woman with grey curls and a red coat",
                lines=2,
            )
            self.series_button = gr.Button("Draw the series", variant="primary")

    def _create_settings_components(self, default_drawing: Drawing, has_judge: bool) -> None:
        def add_textbox(name: str, **properties: Any) -> None:
            self._add_field(gr.Textbox, name, max_lines=1, min_width=130, **properties)

        add_textbox("style", placeholder="ink wash")
        self._add_field(gr.Radio, "preset", choices=list(PRESETS), value=default_drawing.preset)
        with gr.Row():
            self._add_field(gr.Number, "candidates", value=1, min_width=130)
            # A text box, because a JavaScript number would round a 63-bit seed.
            add_textbox("seed", value="0")
            if has_judge:
                self._add_field(gr.Number, "retries", value=0, min_width=130)
        with gr.Row():
            add_textbox("steps", placeholder="the preset's")
            add_textbox("guidance", placeholder="the preset's")
            add_textbox("size", placeholder="512x512")
        self._add_field(gr.Checkbox, "binding", value=True)
        self._add_field(gr.Checkbox, "keep_vehicle")

    def _create_result_components(self) -> None:
        self.job_view = create_action_view("cancel_job", elem_id="job")
        self.images_view = create_action_view("reuse_settings", "plot_maps", "plot_sheet")
        self.history_view = create_action_view("show_image", elem_id="history")
        self.drop_zone = create_drop_zone(
            "Restore a PNG that trope drew", multiple=False, elem_id="png"
        )

    @property
    def fields(self) -> list[gr.components.Component]:
        """The components that hold what the visitor has typed or chosen."""
        article_fields = [self.article, self.picked_sentences, self.characters]
        return [self.reading_state, *self.request_fields.values(), *article_fields]

    @property
    def outputs(self) -> list[gr.blocks.Block]:
        """Every component."""
        blocks = [value for value in vars(self).values() if isinstance(value, gr.blocks.Block)]
        return [*blocks, *self.request_fields.values()]

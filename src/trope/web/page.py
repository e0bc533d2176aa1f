"""The web page: four Gradio tabs."""

import gradio as gr
from fastapi import FastAPI

from trope.data.templates import read_asset
from trope.web.annotation import views as annotation_views
from trope.web.limits import MAX_QUEUED_REQUESTS
from trope.web.service import InferenceService
from trope.web.tabs.detect import DetectTab
from trope.web.tabs.illustrate import IllustrateTab
from trope.web.workspace.store import WorkspaceStore

STYLE_SHEETS = (
    "web/page.css",
    "web/zoom.css",
    "data/cards.css",
    "data/summary.css",
    "web/tabs.css",
    *annotation_views.STYLE_SHEETS,
)
SCRIPTS = (
    "web/page.js",
    "web/zoom.js",
    *annotation_views.SCRIPTS,
)


def mount_page(app: FastAPI, service: InferenceService, workspaces: WorkspaceStore) -> None:
    """Build the page and mount it at the root of `app`."""
    with gr.Blocks(title="trope", analytics_enabled=False) as page:
        gr.HTML("<h1>trope <small>metaphor in text and images</small></h1>")
        with gr.Tab("Illustrate", elem_id="illustrate"):
            IllustrateTab(service, workspaces)
        with gr.Tab("Detect", elem_id="detect"):
            DetectTab(service, workspaces)
        with gr.Tab("Annotate", elem_id="annotate"):
            gr.HTML(annotation_views.render_tab("annotate"), apply_default_css=False)
        with gr.Tab("Study", elem_id="study"):
            gr.HTML(annotation_views.render_tab("study"), apply_default_css=False)
        page.load(None, js="() => trope.restoreSelectedTabs()")
    page.queue(max_size=MAX_QUEUED_REQUESTS, default_concurrency_limit=None, api_open=False)
    gr.mount_gradio_app(
        app,
        page,
        "/",
        # System fonts cover Chinese and need no request to another host.
        theme=gr.themes.Default(
            primary_hue="violet", font=["system-ui", "sans-serif"], font_mono=["monospace"]
        ).set(block_info_text_color="*neutral_500", block_info_text_color_dark="*neutral_400"),
        css="".join(map(read_asset, STYLE_SHEETS)),
        head="".join(f"<script>{read_asset(path)}</script>" for path in SCRIPTS),
        footer_links=[],
        run_history=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
    )

"""Showing a workspace's advertisements on the Detect tab."""

import gradio as gr

from trope.data.summary import summarize_rows
from trope.web.events import ComponentValues
from trope.web.exports import TABLE_MEDIA_TYPES
from trope.web.tabs.detect_form import PLACEHOLDER, DetectForm
from trope.web.views import render_view
from trope.web.workspace.store import Workspace

MIN_SUMMARY_AD_COUNT = 2


def show_results(form: DetectForm, workspace: Workspace) -> ComponentValues:
    """Return the updates of the cards, the summary and the downloads. No field changes."""
    ads = workspace.ads.list_sorted_ads()
    shown_ads = list(filter(workspace.ads.matches_filter, ads))
    if shown_ads:
        markings = {marking for ad in shown_ads for marking in ad.card.markings}
        cards_html = render_view(
            "ad_cards", shown_ads, markings, len(ads), workspace.ads.last_opened_key
        )
    else:
        message = "No advertisement has this verdict." if ads else PLACEHOLDER
        cards_html = render_view("placeholder", message)
    summary_html = ""
    if len(ads) >= MIN_SUMMARY_AD_COUNT:
        summary_html = render_view("ad_summary", summarize_rows(ad.get_row() for ad in ads))
    draft_count = sum(bool(ad.draft) for ad in ads)
    return {
        form.cards_view: cards_html,
        form.summary_view: summary_html,
        form.download_view: render_view("downloads", workspace.url, TABLE_MEDIA_TYPES, draft_count),
        form.toolbar: gr.update(visible=bool(ads)),
        form.download_column: gr.update(visible=bool(ads)),
    }

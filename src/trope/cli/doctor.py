"""`trope doctor`."""

from typing import Annotated, Any

from typer import Option

import trope
from trope.cli import arguments as shared
from trope.cli.output import format_block, print_records
from trope.errors import get_install_command


def run_doctor(
    clear_cache: Annotated[
        bool, Option("--clear-cache", help="First delete the cached embeddings and OCR text.")
    ] = False,
    as_json: shared.Json = False,
) -> None:
    """Show the device, any GPU that torch cannot use, the presets that fit, and the models."""
    if clear_cache:
        trope.clear_cache()
    print_records([trope.doctor()], as_json, _format_diagnosis)


def _format_diagnosis(row: dict[str, Any]) -> str:
    environment = {
        "device": f"{row['device']}, {row['threads']} threads",
        "precision": row["precision"],
        "parser": row["parser"] or "downloaded on first use",
    }
    for extra, is_installed in row["extras"].items():
        status = "installed" if is_installed else f"missing: {get_install_command(extra)}"
        environment[f"{extra} extra"] = status
    environment["cache"] = f"{row['cache_bytes'] / 1e6:,.0f} MB in {row['cache']}"
    model_sizes = {
        model: f"{byte_count / 1e9:.1f} GB" if byte_count else "not downloaded"
        for model, byte_count in row["models"].items()
    }
    title = ", ".join(f"{package} {version}" for package, version in row["versions"].items())
    presets = {fit["preset"]: _describe_fit(fit) for fit in row["presets"]}
    blocks = [
        format_block(title, environment),
        format_block("Presets, estimated", presets),
        format_block("Default models", model_sizes),
    ]
    # Last, where the output ends on the screen.
    blocks += [f"Unusable GPU: {problem}\n" for problem in row["gpu_problems"]]
    return "\n".join(blocks).rstrip()


def _describe_fit(fit: dict[str, Any]) -> str:
    from trope.illustration.estimates import format_duration

    memory = f"needs {fit['required_bytes'] / 1e9:.1f} of {fit['available_bytes'] / 1e9:.1f} GB"
    if not fit["fits"]:
        return f"does not fit: {memory}"
    if fit["needs_offload"]:
        return f"fits only with --offload: {memory} without"
    if fit["seconds"] is None:
        return f"fits: {memory}"
    return f"fits: {memory}, and about {format_duration(fit['seconds'])} an image"

"""The HTTP API's routes that respond with a result."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, JSONResponse

from trope.data.images import EncodedImage
from trope.data.sources import Entry
from trope.detection.finding import FoundMetaphor
from trope.detection.record import Detection, ExplainedDetection
from trope.illustration.ranking import Ranked, require_images
from trope.reading.record import Reading
from trope.records import as_dict, unwrap_single_result
from trope.web import exports, schemas, uploads
from trope.web.job_routes import add_job_routes
from trope.web.requests import create_form_validator, validate_json_keys, wait_for_result
from trope.web.service import InferenceService

MULTIPART_FORM = Form(media_type="multipart/form-data")
ERROR_RESPONSES: dict[int | str, Any] = {
    "4XX": {"model": schemas.ErrorResponse, "description": "Invalid input."},
    503: {"model": schemas.ErrorResponse, "description": "A full queue or an unavailable model."},
}


def create_router(service: InferenceService) -> APIRouter:
    """Return the routes under /api. Their docstrings are the descriptions in /openapi.json."""
    router = APIRouter(prefix="/api", responses=ERROR_RESPONSES)

    @router.get("/health")
    async def get_health() -> dict[str, str]:
        """Respond immediately, even while a model is busy."""
        return {"status": "ok"}

    _add_text_routes(router, service)
    _add_image_routes(router, service)
    add_job_routes(router, service)

    # Without this route the page, which is mounted on every other path, would respond.
    @router.api_route("/{_:path}", methods=["GET", "POST", "DELETE"], include_in_schema=False)
    async def reject_unknown_route() -> None:
        raise HTTPException(404, "No route has this path and method. See /openapi.json.")

    return router


def _add_text_routes(router: APIRouter, service: InferenceService) -> None:
    @router.post("/explain", response_model=Reading, dependencies=[Depends(validate_json_keys)])
    async def explain_metaphor(body: schemas.ExplainRequest, request: Request) -> Response:
        """Read a metaphor into tenor, vehicle, grounding and scene."""
        future = service.submit_reading(body.text, body.get_reading_options())
        return JSONResponse(as_dict(await wait_for_result(request, future)))

    @router.post(
        "/find", response_model=list[FoundMetaphor], dependencies=[Depends(validate_json_keys)]
    )
    async def find_metaphors(body: schemas.FindRequest, request: Request) -> Response:
        """List a text's metaphors, the most probable first. `start` and `end` index `text`."""
        future = service.submit_finding(body.text, body.top, body.min_probability)
        records = await wait_for_result(request, future)
        return JSONResponse([as_dict(record) for record in records])


def _add_image_routes(router: APIRouter, service: InferenceService) -> None:
    @router.post(
        "/detect",
        response_model=Detection | ExplainedDetection,
        dependencies=[Depends(create_form_validator(schemas.DetectRequest))],
    )
    async def detect_metaphor(
        form: Annotated[schemas.DetectRequest, MULTIPART_FORM], request: Request
    ) -> Response:
        """Classify one advertisement. Without `text`, OCR reads it unless `ocr` is false.

        If `uncertain` is true, report the verdict as uncertain whatever `metaphor` says.
        `explain` adds the source and target candidates, the metaphorical words and a heat map.
        """
        with uploads.save_uploads([form.image] if form.image else []) as upload_names:
            (entry,) = uploads.create_entries(upload_names) or [Entry()]
            future = service.submit_detection(
                [replace(entry, text=form.text)], form.explain, form.ocr
            )
            detection = unwrap_single_result(await wait_for_result(request, future))
        return JSONResponse(as_dict(uploads.redact_record_paths(detection, upload_names)))

    @router.post(
        "/rank",
        response_model=list[Ranked],
        dependencies=[Depends(create_form_validator(schemas.RankRequest))],
    )
    async def rank_images(
        form: Annotated[schemas.RankRequest, MULTIPART_FORM], request: Request
    ) -> Response:
        """Score images of a metaphor, and return the scores in the order sent."""
        with uploads.save_uploads(form.images) as upload_names:
            paths = list(upload_names)
            await run_in_threadpool(require_images, paths)
            reading_future = service.submit_reading(form.text, form.get_reading_options())
            reading = await wait_for_result(request, reading_future)
            records = await wait_for_result(request, service.submit_ranking(reading, paths))
        records = [uploads.redact_record_paths(record, upload_names) for record in records]
        return JSONResponse([as_dict(record) for record in records])

    @router.post(
        "/report",
        response_class=HTMLResponse,
        dependencies=[Depends(create_form_validator(schemas.ReportRequest))],
    )
    async def create_report(
        form: Annotated[schemas.ReportRequest, MULTIPART_FORM], request: Request
    ) -> Response:
        """Classify advertisements, and return the HTML report with its summary."""
        with uploads.save_uploads(form.images) as upload_names:
            images = [EncodedImage(path.read_bytes(), name) for path, name in upload_names.items()]
        future = service.submit_detection(
            [Entry(image) for image in images], form.explain, form.ocr
        )
        results = await wait_for_result(request, future)
        rows = [
            as_dict(result) | {"image": image}
            for result, image in zip(results, images, strict=True)
        ]
        content = await run_in_threadpool(
            exports.encode_report, rows, form.title, service.detector, range(len(rows))
        )
        return HTMLResponse(content)

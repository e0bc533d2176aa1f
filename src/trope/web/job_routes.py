"""The HTTP API's routes that start and follow image generation jobs."""

from dataclasses import dataclass, replace

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from PIL import Image

from trope.data.text import normalize_sentence
from trope.errors import TropeError
from trope.illustration.record import Illustration
from trope.records import Failure, as_dict
from trope.series.contact_sheet import create_contact_sheet
from trope.series.drawing import MIN_PROBABILITY
from trope.series.readings import select_series
from trope.web import schemas
from trope.web.exports import encode_png
from trope.web.jobs import Job
from trope.web.messages import translate_for_api
from trope.web.requests import validate_json_keys, wait_for_result
from trope.web.service import InferenceService

DENOISING_TASK = "Drawing"
"""The name under which the sampler reports its progress."""


@dataclass(frozen=True)
class _JobResult:
    """The ranked candidates of one metaphor, or a series with its contact sheet."""

    records: list[Illustration | Failure]
    contact_sheet: Image.Image | None = None


def add_job_routes(router: APIRouter, service: InferenceService) -> None:
    """Add the routes to `router`. Their docstrings are the descriptions in /openapi.json."""
    _add_start_routes(router, service)
    _add_follow_routes(router, service)


def _add_start_routes(router: APIRouter, service: InferenceService) -> None:
    @router.post("/illustrate", status_code=202, dependencies=[Depends(validate_json_keys)])
    async def start_job(body: schemas.IllustrateRequest, response: Response) -> schemas.JobResponse:
        """Start generating an image. Poll the URL in the `Location` header for the result."""
        normalize_sentence(body.text)  # reject invalid text now, and not in the job
        settings = body.get_settings(service.drawing)

        def generate_candidates() -> _JobResult:
            options = body.get_reading_options(service.generator.illustrator.max_scene_words)
            reading = service.submit_reading(body.text, options).result()
            return _JobResult([*service.generator.generate_candidates(reading, settings)])

        return _accept_job(service.start_generation(settings, generate_candidates), response)

    @router.post("/series", status_code=202, dependencies=[Depends(validate_json_keys)])
    async def start_series(
        body: schemas.SeriesRequest, request: Request, response: Response
    ) -> schemas.JobResponse:
        """Start drawing a text's metaphors as a series. The job's image is the contact sheet."""
        settings = body.get_settings(service.drawing)
        finding = service.submit_finding(body.text, min_probability=MIN_PROBABILITY)
        found_metaphors = await wait_for_result(request, finding)
        metaphors = select_series(found_metaphors, body.count)
        if not metaphors:
            raise TropeError("The text has no metaphor to draw. Give another `text`.")

        def generate_series() -> _JobResult:
            options = body.get_reading_options(service.generator.illustrator.max_scene_words)
            future = service.submit_series_reading(body.text, metaphors, options, body.characters)
            records = list(service.generator.iter_series(future.result(), settings))
            illustrations = [record for record in records if isinstance(record, Illustration)]
            return _JobResult(records, create_contact_sheet(illustrations))

        return _accept_job(service.start_generation(settings, generate_series), response)


def _add_follow_routes(router: APIRouter, service: InferenceService) -> None:
    def require_job(job_id: str) -> Job:
        job = service.jobs.get_job(job_id)
        if job is None:
            raise HTTPException(404, "There is no such job, or it has expired.")
        return job

    def require_result(job_id: str) -> _JobResult:
        job = require_job(job_id)
        if job.status != "done":
            raise HTTPException(409, f"The job is {job.status}, and has no image.")
        return job.future.result()

    @router.get("/jobs/{job_id}")
    async def get_job(job_id: str) -> schemas.JobResponse:
        """Return a job's progress, and at the end its result or error."""
        return _create_job_response(require_job(job_id))

    @router.delete("/jobs/{job_id}")
    async def cancel_job(job_id: str) -> schemas.JobResponse:
        """Cancel a job. A running one stops after its current step."""
        job = require_job(job_id)
        job.cancel()
        return _create_job_response(job)

    @router.get("/jobs/{job_id}/image", response_class=Response)
    def get_job_image(job_id: str) -> Response:
        """Return the best candidate's PNG, or a series' contact sheet."""
        contact_sheet = require_result(job_id).contact_sheet
        if contact_sheet is None:
            return get_result_image(job_id, 0)
        return Response(encode_png(contact_sheet), media_type="image/png")

    @router.get("/jobs/{job_id}/images/{index}", response_class=Response)
    def get_result_image(job_id: str, index: int) -> Response:
        """Return the PNG of the record at `index` in `results`. Its metadata holds that record."""
        record = dict(enumerate(require_result(job_id).records)).get(index)
        if not isinstance(record, Illustration):
            raise HTTPException(404, f"The job has no image at index {index}.")
        return Response(record.encode_png(), media_type="image/png")


def _accept_job(job: Job, response: Response) -> schemas.JobResponse:
    response.headers["Location"] = f"/api/jobs/{job.id}"
    return _create_job_response(job)


def _create_job_response(job: Job) -> schemas.JobResponse:
    status = job.status  # read once, because the worker can finish at any moment
    job_url = f"/api/jobs/{job.id}"
    result = None
    results = []
    if status == "done":
        job_result: _JobResult = job.future.result()
        for index, record in enumerate(job_result.records):
            if isinstance(record, Failure):
                results.append(as_dict(replace(record, error=translate_for_api(record.error))))
            else:
                results.append(as_dict(replace(record, image=f"{job_url}/images/{index}")))
        best_record = {} if job_result.contact_sheet else results[0]
        result = best_record | {"image": f"{job_url}/image"}
    step, steps = job.progress.get(DENOISING_TASK, (0, 0))
    return schemas.JobResponse(
        id=job.id,
        status=status,
        step=step,
        steps=steps,
        result=result,
        results=results,
        notices=[translate_for_api(notice) for notice in job.notices],
        error=translate_for_api(job.error or "") if status == "failed" else None,
    )

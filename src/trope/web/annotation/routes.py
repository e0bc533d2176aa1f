"""The routes of the Annotate and Study tabs. None returns another person's name or an export."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from fastapi import APIRouter, UploadFile
from fastapi.responses import HTMLResponse

from trope.errors import TropeError
from trope.research.annotation.ad_sources import add_ads
from trope.research.annotation.ads import AdQueue
from trope.research.annotation.ballots import BallotQueue
from trope.research.annotation.store import AnnotationStore
from trope.web import uploads
from trope.web.annotation import views
from trope.web.annotation.schemas import AnswerRequest, TaskRequest, VoteRequest, WorkerRequest
from trope.web.limits import MAX_UPLOAD_BYTES

QueueFactory = Callable[[WorkerRequest], AdQueue | BallotQueue]


def create_router(store: AnnotationStore) -> APIRouter:
    """Return the routes under /annotate and /study, which read and write `store`."""

    def create_ad_queue(request: WorkerRequest) -> AdQueue:
        return AdQueue(store, request.annotator, request.is_adjudication)

    def create_ballot_queue(request: WorkerRequest) -> BallotQueue:
        return BallotQueue(store, request.annotator)

    router = APIRouter(include_in_schema=False)
    _add_queue_routes(router, "annotate", create_ad_queue)
    _add_queue_routes(router, "study", create_ballot_queue)

    @router.post("/annotate/save")
    def save_answer(request: AnswerRequest) -> None:
        create_ad_queue(request).record_answer(request.key, request.create_answer())

    @router.post("/annotate/release")
    def release_ad(request: WorkerRequest) -> None:
        create_ad_queue(request).release_task()

    @router.post("/annotate/upload")
    def upload_ads(file: UploadFile) -> dict[str, int]:
        return {"added_count": _add_uploaded_file(store, file)}

    @router.post("/study/save")
    def save_vote(request: VoteRequest) -> None:
        create_ballot_queue(request).record_vote(request.create_vote())

    return router


def _add_queue_routes(router: APIRouter, tab_name: str, create_queue: QueueFactory) -> None:
    @router.get(f"/{tab_name}", response_class=HTMLResponse)
    def get_standalone_page() -> str:
        return views.render_standalone_page(tab_name)

    @router.post(f"/{tab_name}/next")
    def open_next_task(request: WorkerRequest) -> dict[str, str]:
        queue = create_queue(request)
        task = queue.open_next_task()
        return {"html": views.render_step(request, queue.get_progress(), task)}

    @router.post(f"/{tab_name}/open")
    def open_task(request: TaskRequest) -> dict[str, str]:
        queue = create_queue(request)
        task = queue.open_task(request.key)
        return {"html": views.render_step(request, queue.get_progress(), task)}

    @router.post(f"/{tab_name}/skip")
    def skip_task(request: TaskRequest) -> None:
        create_queue(request).skip_task(request.key)

    @router.post(f"/{tab_name}/history")
    def list_history(request: WorkerRequest) -> dict[str, str]:
        return {"html": views.render_history(create_queue(request).list_history())}


def _add_uploaded_file(store: AnnotationStore, upload: UploadFile) -> int:
    """Add each page of an uploaded file, and return how many were new."""
    file_name = PureWindowsPath(upload.filename or "").name or "upload"
    if (upload.size or 0) > MAX_UPLOAD_BYTES:
        raise TropeError(f"{file_name} is larger than {MAX_UPLOAD_BYTES:,} bytes. Reduce it.")
    with tempfile.TemporaryDirectory(prefix="trope-") as directory:
        # The store records this name, so that the export can be joined to the owner's files.
        path = Path(directory, file_name)
        try:
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
        except (OSError, ValueError):
            raise TropeError(f"{file_name!r} cannot be stored. Try a simpler name.") from None
        with uploads.redact_error_paths({path: file_name}):
            return add_ads(store, uploads.create_entries([path]))

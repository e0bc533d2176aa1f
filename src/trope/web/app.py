"""The ASGI application that combines the API and the page."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from trope.errors import ModelError, TropeError
from trope.research.annotation.store import AnnotationStore
from trope.web import api, page, schemas
from trope.web.annotation import routes as annotation_routes
from trope.web.limits import MAX_REQUEST_BYTES
from trope.web.messages import translate_for_api
from trope.web.middleware import AccessControlMiddleware, create_error_response
from trope.web.queues import QueueFullError
from trope.web.service import InferenceService
from trope.web.workspace import routes as workspace_routes
from trope.web.workspace.store import WorkspaceStore

RETRY_AFTER_SECONDS = 5


def create_app(service: InferenceService, store: AnnotationStore, token: str | None) -> FastAPI:
    """Create the application.

    Args:
        service: the models and their queues. It is closed at shutdown.
        store: the items and answers of the Annotate and Study tabs.
        token: the secret that callers must send, or None to serve only loopback host names.
    """
    temporary_directory = tempfile.TemporaryDirectory(prefix="trope-")
    os.environ["GRADIO_TEMP_DIR"] = temporary_directory.name

    @asynccontextmanager
    async def manage_lifespan(_: FastAPI) -> AsyncIterator[None]:
        with temporary_directory:
            yield
            service.close()

    handled_errors = (TropeError, RequestValidationError, HTTPException)
    app = FastAPI(
        title="trope",
        version=version("trope"),
        lifespan=manage_lifespan,
        docs_url=None,  # these two pages load their scripts from another host
        redoc_url=None,
        exception_handlers=dict.fromkeys(handled_errors, _handle_error),
    )
    app.include_router(api.create_router(service))
    app.include_router(annotation_routes.create_router(store))
    workspaces = WorkspaceStore(Path(temporary_directory.name))
    app.include_router(workspace_routes.create_router(workspaces, service.detector))
    page.mount_page(app, service, workspaces)
    app.add_middleware(AccessControlMiddleware, token=token)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_REQUEST_BYTES)
    return app


async def _handle_error(_: Request, error: Any) -> Response:
    if isinstance(error, HTTPException):
        return create_error_response(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return create_error_response(422, schemas.format_validation_errors(error.errors()))
    message = translate_for_api(str(error))
    if isinstance(error, QueueFullError):
        return create_error_response(503, message, {"Retry-After": str(RETRY_AFTER_SECONDS)})
    return create_error_response(503 if isinstance(error, ModelError) else 422, message)

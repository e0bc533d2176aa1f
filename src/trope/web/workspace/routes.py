"""The routes through which the page uploads and downloads a workspace's files."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Response, UploadFile
from fastapi.responses import FileResponse

from trope.detection.detector import Detector
from trope.errors import TropeError
from trope.web import exports, uploads
from trope.web.workspace.store import Workspace, WorkspaceStore

# A file never changes, and its URL is a secret.
CACHE_HEADERS = {"Cache-Control": "private, max-age=86400, immutable"}
DOWNLOAD_HEADERS = {"Content-Disposition": "attachment", "Cache-Control": "no-store"}


def create_router(workspaces: WorkspaceStore, detector: Detector) -> APIRouter:
    """Return the routes under /workspaces, which are not part of the HTTP API."""
    router = APIRouter(prefix="/workspaces/{workspace_id}", include_in_schema=False)
    dependency = Depends(workspaces.get_or_create)

    @router.post("/files")
    def upload_file(
        file: UploadFile, workspace: Annotated[Workspace, dependency]
    ) -> dict[str, str]:
        name = uploads.validate_upload(file)
        return {"key": workspace.files.add_file(file.file.read(), name).key}

    @router.get("/files/{key}")
    def get_file(key: str, workspace: Annotated[Workspace, dependency]) -> Response:
        try:
            file = workspace.files.get_file(key)
        except TropeError as error:
            raise HTTPException(404, str(error)) from None
        return FileResponse(file.path, media_type=file.media_type, headers=CACHE_HEADERS)

    @router.get("/report.html")
    def get_report(workspace: Annotated[Workspace, dependency], title: str = "") -> Response:
        ads = workspace.ads.list_sorted_ads()
        rows = (ad.get_row() | {"image": ad.read_image()} for ad in ads)
        ocr_row_indices = {index for index, ad in enumerate(ads) if ad.text is None}
        content = exports.encode_report(rows, title, detector, ocr_row_indices)
        return Response(content, media_type="text/html", headers=DOWNLOAD_HEADERS)

    @router.get("/{file_name}")
    def get_table(file_name: str, workspace: Annotated[Workspace, dependency]) -> Response:
        if file_name not in exports.TABLE_MEDIA_TYPES:
            raise HTTPException(404, "There is no such file.")
        rows = [ad.get_row() for ad in workspace.ads.list_sorted_ads()]
        content = exports.encode_table(file_name, rows)
        media_type = exports.TABLE_MEDIA_TYPES[file_name]
        return Response(content, media_type=media_type, headers=DOWNLOAD_HEADERS)

    return router

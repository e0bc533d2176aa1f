"""The HTTP API's routes."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import trope
from tests.support.server import create_error_reply
from tests.support.serving import wait_until
from tests.test_reading import TEXT
from tests.web.scripts import ARTICLE, CONCEPTS, RIVER_TEXT, VISION_OUTPUT, replace_script
from trope.web.limits import MAX_QUEUED_JOBS

JSON_HEADERS = {"Content-Type": "application/json"}


def wait_for_job(client, job_url, *statuses):
    wait_until(lambda: client.get(job_url).json()["status"] in statuses)
    return client.get(job_url).json()


def encode_image(image_format="PNG", page_count=1):
    first_page, *other_pages = (Image.new("RGB", (32, 32), "red") for _ in range(page_count))
    buffer = io.BytesIO()
    first_page.save(buffer, image_format, save_all=True, append_images=other_pages)
    return buffer.getvalue()


def test_responses_equal_the_commands_records(web_server, command, ads):
    reader_options = "--reader", "scripted", "--reader-url", web_server.reader.url
    (expected_reading,) = command("explain", TEXT, *reader_options, "--json").records
    assert web_server.client.post("/api/explain", json={"text": TEXT}).json() == expected_reading

    path = ads / "coffee.png"
    (expected,) = command("detect", path, "--precision", "float32", "--json").records
    upload = ("../a ad.csv", path.read_bytes())
    detection = web_server.client.post("/api/detect", files={"image": upload}).json()
    assert detection == pytest.approx(expected | {"image": "a ad.csv"}, abs=1e-4)


def test_vision_model_is_called_only_for_explanations(web_server, ads):
    files = {"image": ("coffee.png", (ads / "coffee.png").read_bytes())}
    form = {"text": "咖啡是早晨的电池"}
    web_server.vision.requests.clear()
    web_server.client.post("/api/detect", files=files, data=form).raise_for_status()
    assert not web_server.vision.requests

    response = web_server.client.post("/api/detect", files=files, data=form | {"explain": True})
    assert VISION_OUTPUT.items() <= response.json().items()
    assert {request["model"] for request in web_server.vision.requests} == {"scripted-vision"}


@pytest.mark.parametrize("route", ["detect", "rank"])
def test_vision_servers_failure_is_not_the_callers_fault(web_server, route):
    file_field = "image" if route == "detect" else "images"
    form = {"text": TEXT, "explain": True} if route == "detect" else {"text": TEXT}
    with replace_script(web_server.vision, create_error_reply(400, "No such model")):
        response = web_server.client.post(
            f"/api/{route}", data=form, files={file_field: ("a.png", encode_image())}
        )
    assert response.status_code == 503
    assert "No such model" in response.json()["error"]


def test_rank_preserves_upload_order_and_gives_the_judges_reasons(web_server, ads):
    form = {"text": "Chairs", "grounding": "Office chairs are on sale.", "scene": "Office chairs."}
    paths = [ads / "planet.png", ads / "chairs.png"]
    files = [("images", (path.name, path.read_bytes())) for path in paths]
    records = web_server.client.post("/api/rank", data=form, files=files).json()
    judge = trope.Chat("scripted-vision", web_server.vision.url)
    expected_records = trope.rank(images=paths, judge=judge, **form)
    for record, expected, path in zip(records, expected_records, paths, strict=True):
        assert record == trope.as_dict(expected) | {"image": path.name}
        assert record["reasons"]


def test_detect_and_report_can_skip_ocr(web_server, ads):
    path = ads / "coffee.png"
    upload = (path.name, path.read_bytes())
    detection = web_server.client.post("/api/detect", files={"image": upload}, data={"ocr": False})
    expected = trope.as_dict(trope.detect(path, ocr=False, precision="float32"))
    assert detection.json() == pytest.approx(expected | {"image": path.name}, abs=1e-4)

    files = [("images", upload), ("images", ("notes.txt", b"x"))]
    form = {"title": "Q3 <ads>", "ocr": False}
    report = web_server.client.post("/api/report", files=files, data=form).text
    assert "<title>Q3 &lt;ads&gt;</title>" in report
    assert f"{expected['metaphor_probability']:.0%} metaphor" in report
    assert "notes.txt is not an image" in report
    assert "咖啡" not in report


def test_explain_gives_concepts_in_a_composition_and_a_context(web_server):
    body = {"text": TEXT, "readings": 2, "composition": "fusion", "context": "It was March."}
    reading = web_server.client.post("/api/explain", json=body).json()
    assert (reading["composition"], reading["excluded"]) == ("fusion", [])
    assert [item["scene"] for item in reading["alternatives"]] == [CONCEPTS[1]["scene"]]
    assert "It was March." in web_server.reader.requests[-1]["messages"][-1]["content"]


def test_find_equals_the_library_and_opens_no_file(web_server, tmp_path):
    records = web_server.client.post("/api/find", json={"text": ARTICLE, "top": 2}).json()
    expected_records = trope.find_metaphors(ARTICLE, 2, precision="float32")
    assert {record["text"] for record in records} == {TEXT, RIVER_TEXT}
    for record, expected in zip(records, expected_records, strict=True):
        probability = pytest.approx(expected.metaphor_probability, abs=1e-4)
        assert record == trope.as_dict(expected) | {"metaphor_probability": probability}

    (tmp_path / "article.txt").write_text(ARTICLE)
    body = {"text": str(tmp_path / "article.txt"), "min_probability": 0}
    assert "blanket" not in web_server.client.post("/api/find", json=body).text


def test_series_has_one_style_its_characters_and_a_contact_sheet(web_server):
    client = web_server.client
    characters = {"Mara": "a tall woman with grey curls"}
    body = {"text": ARTICLE, "count": 2, "steps": 1, "size": [64, 64], "characters": characters}
    job_url = client.post("/api/series", json=body).headers["Location"]
    job = wait_for_job(client, job_url, "done", "failed")
    first, second = job["results"]
    assert (first["text"], second["text"]) == (TEXT, RIVER_TEXT)
    assert first["style"]
    assert (first["style"], first["seed"]) == (second["style"], second["seed"])
    assert "grey curls" in second["scene"]
    assert Image.open(io.BytesIO(client.get(second["image"]).content)).size == (64, 64)
    assert Image.open(io.BytesIO(client.get(job["result"]["image"]).content)).width > 128
    assert client.get(f"{job_url}/images/2").status_code == 404


def test_job_retries_with_a_new_scene_while_the_judge_objects(web_server):
    body = {"text": TEXT, "steps": 1, "size": [64, 64], "retries": 1}
    job_url = web_server.client.post("/api/illustrate", json=body).headers["Location"]
    result = wait_for_job(web_server.client, job_url, "done", "failed")["result"]
    assert (result["judge"], result["passed"]) == ("scripted-vision", False)
    assert any("blanket" in reason for reason in result["reasons"])
    assert any("None of 2 attempts" in note for note in result["notes"])


def test_concurrent_clients_get_their_own_results(web_server):
    def post_text(text):
        return web_server.client.post("/api/detect", data={"text": text}).json()

    slogans = ("life is a journey", "tyres on sale")
    texts = [f"offer {index}: {slogans[index % 2]}" for index in range(64)]
    with ThreadPoolExecutor(32) as pool:
        results = list(pool.map(post_text, texts))
    expected_results = trope.detect(text=texts, precision="float32")
    for result, expected in zip(results, expected_results, strict=True):
        assert result == pytest.approx(trope.as_dict(expected), abs=1e-4)


def test_batched_requests_keep_their_own_options_and_errors(web_server):
    def send_request(index):
        if index % 3 == 2:
            return web_server.client.post("/api/detect", files={"image": (f"{index}.png", b"x")})
        form = {"text": f"offer {index}", "explain": index % 3 == 1}
        return web_server.client.post("/api/detect", data=form)

    with ThreadPoolExecutor(24) as pool:
        results = [response.json() for response in pool.map(send_request, range(24))]
    for index, result in enumerate(results):
        if index % 3 == 2:
            assert result["error"].startswith(f"{index}.png is not an image")
        else:
            assert result["text"] == f"offer {index}"
            assert ("source" in result) == (index % 3 == 1)


def test_job_generates_the_same_image_as_the_library(web_server, checkpoint, parser, tmp_path):
    client = web_server.client
    response = client.post("/api/illustrate", json={"text": TEXT, "steps": 4, "seed": 3})
    assert response.status_code == 202
    assert response.headers["Location"] == f"/api/jobs/{response.json()['id']}"
    job = wait_for_job(client, response.headers["Location"], "done", "failed")
    assert (job["step"], job["steps"]) == (4, 4)
    (tmp_path / "a.png").write_bytes(client.get(job["result"]["image"]).content)
    illustration = trope.Illustration.open(tmp_path / "a.png")
    options = {"model": checkpoint("sd1"), "parser": parser, "precision": "float32"}
    expected = trope.illustrate(illustration, steps=4, seed=3, **options)
    assert illustration.binding
    assert illustration.picture.tobytes() == expected.picture.tobytes()


def test_full_job_queue_sets_retry_after_and_jobs_can_be_cancelled(web_server):
    client = web_server.client
    slow_request = {"text": TEXT, "steps": 150, "size": [512, 512]}
    responses = [client.post("/api/illustrate", json=slow_request) for _ in range(MAX_QUEUED_JOBS)]
    job_urls = [response.headers["Location"] for response in responses]
    rejection = client.post("/api/illustrate", json=slow_request)
    assert (rejection.status_code, rejection.headers["Retry-After"]) == (503, "5")
    wait_for_job(client, job_urls[0], "running")
    assert client.get("/api/health").json() == {"status": "ok"}
    assert client.get(f"{job_urls[0]}/image").status_code == 409
    for job_url in reversed(job_urls):
        client.delete(job_url)
    assert wait_for_job(client, job_urls[0], "cancelled", "done")["step"] < 150


@pytest.mark.parametrize(
    ("route", "request_options", "expected_status", "expected_message"),
    [
        ("explain", {"json": {"text": "..."}}, 422, "no words"),
        ("explain", {"json": {"text": "a" * 1001}}, 422, "limit is 1,000"),
        ("explain", {"json": {"text": TEXT, "reader": "other/model"}}, 422, "'reader'"),
        ("explain", {"json": {"text": TEXT, "readings": 2, "scene": "Snow."}}, 422, "`readings`"),
        ("explain", {"content": b"{"}, 422, "'body'"),
        ("illustrate", {"json": {"text": TEXT, "model": "other/model"}}, 422, "'model'"),
        ("illustrate", {"json": {"text": TEXT, "size": [100, 100]}}, 422, "multiples of 8"),
        ("illustrate", {"json": {"text": TEXT, "size": [64, "wide"]}}, 422, "'size'"),
        ("illustrate", {"json": {"text": TEXT, "preset": "best"}}, 422, "'quality'"),
        ("illustrate", {"json": {"text": TEXT, "composition": "collage"}}, 422, "'fusion'"),
        ("find", {"json": {"text": " "}}, 422, "no words"),
        ("find", {"json": {"text": "a" * 200_001}}, 422, "limit is 200,000"),
        ("series", {"json": {"text": "The shop opens at nine."}}, 422, "no metaphor"),
        ("detect", {"data": {"image": "examples/ads/coffee.png"}}, 422, "'image'"),
        ("detect", {"data": {"text": ""}}, 422, "no image"),
        ("detect", {"files": {"image": ("a.csv", b"image\na.png")}}, 422, "a.csv is not an image"),
        ("detect", {"files": {"image": ("a.png", bytes(32_000_001))}}, 413, "a.png is larger"),
        ("detect", {"files": {"image": ("a.tif", encode_image("TIFF", 2))}}, 422, "has 2 pages"),
        ("detect", {"files": {"image": ("scan", encode_image("PDF", 3))}}, 422, "has 3 pages"),
        (
            "rank",
            {"data": {"text": TEXT}, "files": {"images": ("a.png", b"")}},
            422,
            "a.png is empty",
        ),
        ("nothing", {}, 404, "openapi.json"),
    ],
)
def test_invalid_request_reports_its_cause(
    web_server, route, request_options, expected_status, expected_message
):
    response = web_server.client.post(f"/api/{route}", **request_options)
    assert response.status_code == expected_status, response.text
    assert expected_message in response.json()["error"]
    assert str(web_server.directory) not in response.text


@pytest.mark.parametrize(
    ("route", "request_options", "field_name"),
    [
        ("detect", {"files": [("image", (name, encode_image())) for name in "ab"]}, "image"),
        ("detect", {"data": {"text": ["Time is money", "On sale"]}}, "text"),
        ("detect", {"data": {"text": "On sale", "explain": [True, False]}}, "explain"),
        ("rank", {"data": {"text": [TEXT, "Sale"]}, "files": {"images": encode_image()}}, "text"),
        ("explain", {"content": '{"text": "A", "text": "B"}', "headers": JSON_HEADERS}, "text"),
        (
            "illustrate",
            {"content": '{"text": "A", "seed": 1, "seed": 2}', "headers": JSON_HEADERS},
            "seed",
        ),
    ],
)
def test_repeated_field_is_rejected(web_server, route, request_options, field_name):
    response = web_server.client.post(f"/api/{route}", **request_options)
    assert response.status_code == 422
    assert response.json()["error"].startswith(f"The field '{field_name}' is given 2 times")


def test_list_field_may_be_repeated(web_server):
    form = {"text": TEXT, "grounding": "Deep.", "scene": "Snow.", "vehicle": ["blanket", "covered"]}
    response = web_server.client.post("/api/rank", data=form, files={"images": encode_image()})
    assert [record["rank"] for record in response.json()] == [1]


def test_openapi_describes_every_route_and_detection_field(web_server):
    openapi = web_server.client.get("/openapi.json").json()
    routes = ["health", "explain", "find", "detect", "rank", "report", "illustrate", "series"]
    routes += ["jobs/{job_id}", "jobs/{job_id}/image", "jobs/{job_id}/images/{index}"]
    assert list(openapi["paths"]) == [f"/api/{route}" for route in routes]
    schemas = openapi["components"]["schemas"]
    assert schemas["Detection"]["properties"]["uncertain"]["type"] == "boolean"
    form = {"text": "Time is money", "explain": True}
    explanation = web_server.client.post("/api/detect", data=form).json()
    assert schemas["ExplainedDetection"]["properties"].keys() == explanation.keys() | {"page"}

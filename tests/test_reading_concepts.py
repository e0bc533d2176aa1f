"""Languages, compositions, context, alternatives and rewritten scenes, with a scripted server."""

from dataclasses import replace

import pytest

import trope
from tests.support.server import create_chat_reply
from tests.test_reading import GOOD, TEXT, USER_FIELDS
from trope import TropeError
from trope.reading.options import ReadingOptions

BOTH_DOMAINS = GOOD | {"scene": "A knitted blanket of snow tucked around the houses."}
SPANISH_TEXT = "El tiempo es un ladrón."
SPANISH_OUTPUT = {
    "language": "es",
    "tenor": "tiempo",
    "vehicle": ["ladrón"],
    "english": ["thief"],
    "english_tenor": "time",
    "grounding": "Time takes what we love.",
    "scene": "Time fades the photographs of an old man.",
}


@pytest.fixture
def create_reader(server):
    def create_with_outputs(*outputs):
        server.script = [create_chat_reply(output) for output in outputs]
        return trope.Reader.from_pretrained("scripted", url=server.url)

    return create_with_outputs


def list_user_messages(server):
    return [request["messages"][-1]["content"] for request in server.requests]


@pytest.mark.parametrize(
    ("text", "tenor", "vehicle", "scene"),
    [
        ("She has a soul of ice", "soul", "ice", "A woman with no soul ignores a crying child."),
        ("He is a star", "he", "star", "A crowd staring at a singer."),
        ("Dad is a can of worms", "Dad", "can of worms", "Dad argues with everybody."),
    ],
)
def test_right_reading_is_not_overruled(create_reader, server, text, tenor, vehicle, scene):
    reader = create_reader(GOOD | {"tenor": tenor, "vehicle": [vehicle], "scene": scene})
    reading = reader.read(text)
    assert (reading.tenor, reading.vehicle, reading.scene) == (tenor, (vehicle,), scene)
    assert len(server.requests) == 1


def test_scene_without_the_tenor_is_retried(create_reader, server):
    reading = create_reader(GOOD | {"scene": "Empty streets."}, GOOD).read(TEXT)
    assert reading.scene == GOOD["scene"]
    assert "does not show 'snow'" in list_user_messages(server)[1]


@pytest.mark.parametrize("retried_scene", ["White roofs.", "A blanket on the snow."])
def test_scene_with_a_synonym_of_the_tenor_survives_its_retry(create_reader, retried_scene):
    reader = create_reader(GOOD | {"scene": "Deep drifts."}, GOOD | {"scene": retried_scene})
    assert reader.read(TEXT).scene == "Deep drifts."


def test_other_language_has_its_culture_and_english_exclusions(create_reader):
    untranslated = SPANISH_OUTPUT | {"english": []}
    reading = create_reader(untranslated, SPANISH_OUTPUT).read(SPANISH_TEXT)
    assert (reading.culture, reading.vehicle, reading.excluded) == ("es", ("ladrón",), ("thief",))


def test_unknown_language_has_no_culture():
    assert trope.explain(SPANISH_TEXT, **USER_FIELDS).culture is None
    assert trope.explain(SPANISH_TEXT, **USER_FIELDS, culture="es").culture == "es"


@pytest.mark.parametrize("composition", ["fusion", "juxtaposition"])
def test_composition_shows_both_domains(create_reader, server, composition):
    reading = create_reader(GOOD, BOTH_DOMAINS).read(TEXT, composition=composition)
    assert (reading.composition, reading.excluded) == (composition, ())
    assert reading.scene == BOTH_DOMAINS["scene"]
    assert "does not show 'blanket'" in list_user_messages(server)[1]


def test_command_takes_a_composition(create_reader, server, command):
    create_reader(BOTH_DOMAINS)
    flags = ["--reader=scripted", f"--reader-url={server.url}", "--composition=fusion", "--json"]
    (record,) = command("explain", TEXT, *flags).records
    assert (record["composition"], record["excluded"]) == ("fusion", [])


def test_each_sentence_is_sent_with_its_own_context(create_reader, server):
    texts = ["Snow is a blanket.", " ", TEXT, TEXT]
    results = create_reader(GOOD).read(texts, context=["It is\nwinter.", "Unused.", None, 7])
    assert set(list_user_messages(server)) == {"Snow is a blanket.\nContext: It is winter.", TEXT}
    assert "`context` is 7" in results[3].error


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"composition": "collage"}, "meaning, fusion, juxtaposition"),
        ({"context": ["One.", "Two."]}, "2 items for 1 sentences"),
        ({"context": "long " * 2000}, "context has 9,999 characters"),
        ({"max_scene_words": 3}, "`max_scene_words` is 3"),
        ({"readings": 2, "scene": "Snow."}, "omit `scene`"),
    ],
)
def test_invalid_option_raises_before_a_request(create_reader, server, options, cause):
    with pytest.raises(TropeError, match=cause):
        create_reader(GOOD).read(TEXT, **options)
    assert not server.requests


def test_scene_may_be_as_long_as_its_limit(create_reader):
    reader = create_reader(GOOD | {"scene": "snow " * 50})
    assert len(reader.read(TEXT, max_scene_words=50).scene.split()) == 50
    with pytest.raises(TropeError, match="more than 49 words"):
        reader.read(TEXT, max_scene_words=49)


def test_alternatives_for_one_grounding_have_different_scenes(create_reader):
    reworded = GOOD | {"scene": "Thick snow on the empty street."}
    different = GOOD | {"scene": "A postman wades through snow."}
    reader = create_reader(GOOD, reworded, different)
    reading = reader.read(TEXT, grounding="It is deep.", readings=3)
    assert [(other.grounding, other.scene) for other in reading.alternatives] == [
        ("It is deep.", different["scene"])
    ]


def test_rewriting_changes_only_the_scene(create_reader, server):
    new_scene = "Time wrinkles a face."
    outputs = [SPANISH_OUTPUT | {"scene": scene} for scene in ("A thief in time.", new_scene)]
    reader = create_reader(SPANISH_OUTPUT, SPANISH_OUTPUT, *outputs)
    reading = reader.read(SPANISH_TEXT)
    assert reader.rewrite_scene(reading, "Too calm.") == replace(reading, scene=new_scene)
    assert "Too calm." in list_user_messages(server)[1]
    assert reading.scene in list_user_messages(server)[1]


def test_rewriting_raises_if_the_scene_stays_the_same(create_reader):
    reader = create_reader(GOOD)
    with pytest.raises(TropeError, match="the rejected one"):
        reader.rewrite_scene(reader.read(TEXT), "Too calm.")


def test_options_change_a_readings_composition_only_with_its_scene():
    reading = trope.explain(TEXT, **USER_FIELDS, vehicle="blanket")
    fused = ReadingOptions(composition="fusion", scene="Knitted snow.").apply_to(reading)
    assert (fused.composition, fused.scene, fused.excluded) == ("fusion", "Knitted snow.", ())
    with pytest.raises(TropeError, match="cannot change an existing Reading"):
        ReadingOptions(composition="fusion").apply_to(reading)

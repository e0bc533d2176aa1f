"""The study: its ballots, its votes, and corrections to its table."""

import pytest
from PIL import Image

import trope
from tests.support.annotation import SYSTEM_COLORS, export_tables, identify_system, load_study
from trope.research.annotation import ballots
from trope.research.annotation.ballots import BallotQueue, Vote
from trope.research.annotation.preparation import prepare_store

ALPHA, BETA, GAMMA = SYSTEM_COLORS


@pytest.fixture(autouse=True)
def use_small_images(monkeypatch):
    monkeypatch.setattr(ballots, "IMAGE_SIZE", 16)


def create_vote(ballot, literal_system=ALPHA, underlying_system=BETA):
    tokens = {identify_system(candidate.image): candidate.token for candidate in ballot.candidates}
    return Vote(ballot.draft.shown, tokens[literal_system], tokens[underlying_system])


def vote_on_all(store, participant):
    queue = BallotQueue(store, participant)
    metaphors = []
    while ballot := queue.open_next_task():
        queue.record_vote(create_vote(ballot))
        metaphors.append(ballot.metaphor)
    return metaphors


def test_ballot_order_is_random_per_participant_and_survives_a_restart(store):
    def get_first_system(participant_index):
        ballot = BallotQueue(store, f"p{participant_index}").open_next_task()
        return identify_system(ballot.candidates[0].image)

    load_study(store.path, "Time is a thief")
    systems = [get_first_system(index) for index in range(45)]
    assert set(systems) == set(SYSTEM_COLORS)
    load_study(store.path, "Time is a thief")
    assert systems[:10] == [get_first_system(index) for index in range(10)]


def test_vote_can_be_skipped_and_changed(store, tmp_path):
    load_study(store.path, "Time is a thief", "时间是河")
    queue = BallotQueue(store, "Ann")
    queue.skip_task("Time is a thief")
    assert vote_on_all(store, "Ann") == ["时间是河"]
    assert [item.summary is None for item in queue.list_history()] == [True, False]
    progress = queue.get_progress()
    assert (progress.answered_count, progress.skipped_count, progress.remaining_count) == (1, 1, 0)
    ballot = queue.open_task("时间是河")
    assert ballot.draft == create_vote(ballot)
    with pytest.raises(trope.TropeError, match="each of the two questions"):
        queue.record_vote(Vote(ballot.draft.shown, ballot.draft.literal, None))
    queue.record_vote(create_vote(ballot, GAMMA, GAMMA))
    (row,) = export_tables(store, tmp_path)["ballots"]
    assert (row["literal"], row["shown"]) == (GAMMA, f"{ALPHA}; {BETA}; {GAMMA}")


def test_reworded_metaphor_replaces_the_old_wording_and_keeps_its_votes(store, tmp_path):
    load_study(store.path, "Time is a theif", "Life is a rivver")
    vote_on_all(store, "Ann")
    open_ballot = BallotQueue(store, "Bo").open_next_task()
    expected_metaphors = ["Time is a thief", "Life is a river"]
    load_study(store.path, *reversed(expected_metaphors))
    assert vote_on_all(store, "Ann") == []
    BallotQueue(store, "Bo").record_vote(create_vote(open_ballot))
    assert vote_on_all(store, "Bo") == ["Life is a river"]
    rows = export_tables(store, tmp_path)["ballots"]
    assert [row["item"] for row in rows] == expected_metaphors * 2


def test_removed_metaphor_is_withdrawn_and_gives_its_votes_to_no_other(store, tmp_path, caplog):
    load_study(store.path, "Time is a thief")
    vote_on_all(store, "Ann")
    load_study(store.path, "时间是河")
    assert "withdrawn" in caplog.text
    assert vote_on_all(store, "Ann") == vote_on_all(store, "Bo") == ["时间是河"]
    assert export_tables(store, tmp_path)["ballots"][0]["item"] == "Time is a thief"
    load_study(store.path, "Time is a thief", "时间是河")
    assert (vote_on_all(store, "Ann"), vote_on_all(store, "Bo")) == ([], ["Time is a thief"])


def test_votes_follow_a_renamed_system_and_a_removed_one_is_not_shown(store, tmp_path):
    load_study(store.path, "Time is a thief")
    vote_on_all(store, "Ann")
    load_study(store.path, "Time is a thief", system_colors={"GOME": "red", BETA: "lime"})
    vote_on_all(store, "Bo")
    rows = export_tables(store, tmp_path)["ballots"]
    assert [(row["literal"], row["shown"]) for row in rows] == [
        ("GOME", f"GOME; {BETA}; {GAMMA}"),
        ("GOME", f"GOME; {BETA}"),
    ]


def test_image_can_be_replaced_only_before_the_first_vote(store):
    load_study(store.path, "Time is a thief", system_colors=SYSTEM_COLORS | {ALPHA: "maroon"})
    stale_vote = create_vote(BallotQueue(store, "Ann").open_next_task())
    load_study(store.path, "Time is a thief")
    with pytest.raises(trope.TropeError, match="study has changed"):
        BallotQueue(store, "Ann").record_vote(stale_vote)
    vote_on_all(store, "Ann")
    with pytest.raises(trope.TropeError, match="voted on another image"):
        load_study(store.path, "Time is a thief", system_colors=SYSTEM_COLORS | {ALPHA: "maroon"})
    assert vote_on_all(store, "Bo") == ["Time is a thief"]


@pytest.mark.parametrize(
    ("systems", "expected_message"), [("aa", "two images"), ("a", "Give 2 to 26")]
)
def test_invalid_study_is_rejected(store, systems, expected_message):
    rows = [
        {"metaphor": "Time is a thief", "system": system, "image": Image.new("L", (8, 8), index)}
        for index, system in enumerate(systems)
    ]
    with pytest.raises(trope.TropeError, match=expected_message):
        prepare_store(store.path, (), rows)

"""The retrieval benchmark's corpus and its reader of LoCoMo files."""

import hashlib
import json
from statistics import mean

import pytest

from benchmarks.retrieval import corpus, locomo, quality
from hydrant.domain.errors import HydrantError


def test_the_corpus_is_frozen():
    frozen = corpus.frozen()
    questions = [(each.kind, each.text, sorted(each.answers), each.held_out) for each in frozen.questions]
    passages = [(each.id, each.text, each.at, each.thread, each.speaker) for each in frozen.passages]
    assert hashlib.sha256(repr([passages, questions]).encode()).hexdigest()[:16] == "17729aab581bdfcc"


async def test_words_alone_lose_to_plain_bm25_on_no_kind(tmp_path):
    shares = await quality.recall(tmp_path, [corpus.frozen()], None, held_out=False)
    assert len(shares) == 8
    assert all(mean(ours - plain for ours, plain in pairs) >= 0 for pairs in shares.values())


async def test_a_file_in_locomo_s_format_is_scored(tmp_path):
    turns = [
        {"speaker": "Ann", "dia_id": "D1:1", "text": "Look!", "blip_caption": "a photo of a kayak"},
        {"speaker": "Bob", "dia_id": "D1:2", "text": "Lovely."},
    ]
    talk = {"speaker_a": "Ann", "session_1": turns, "session_1_date_time": "1:56 pm on 8 May, 2023"}
    qa = [
        {"question": "Who has kayaks?", "answer": 1, "evidence": ["D1:1; D1:2"], "category": 1},
        {"question": "Unlabelled?", "evidence": [], "category": 3},
    ]
    (path := tmp_path / "talks.json").write_text(json.dumps([{"conversation": talk, "qa": qa}]))
    assert await quality.recall(tmp_path, locomo.read(path), None) == {
        "multi-hop": [(1, 0)],
        quality.ALL: [(1, 0)],
    }

    path.write_text("{}")
    with pytest.raises(HydrantError, match="not in LoCoMo's format"):
        locomo.read(path)

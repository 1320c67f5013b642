"""`kill -9` while a stand-in is answering."""

import threading

from tests.support.model_server import Fail, ModelServer
from tests.support.served import Served


def test_the_next_worker_goes_straight_to_the_stand_in_and_says_so_once(tmp_path):
    asked, killed = threading.Event(), threading.Event()

    def held(_):
        asked.set()
        return killed.wait(60) and "From the spare"

    with ModelServer(lambda _: Fail(401)) as main, ModelServer(held) as spare:
        models = {"main": main.config(fallback=["spare"]), "spare": spare.config()}
        with Served(tmp_path, {"models": models, "tiers": {"primary": "main"}}) as hydrant:
            sent = hydrant.send("go")
            assert asked.wait(60)
            hydrant.kill()
            killed.set()
            hydrant.start()
            assert hydrant.outcome(sent)["reply"] == "From the spare"
            assert str(hydrant.events()).count("so spare takes over") == 1
    assert (len(main.requests), len(spare.requests)) == (1, 2)

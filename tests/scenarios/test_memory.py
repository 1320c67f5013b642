from tests.scenarios.script import PATIENCE


def test_a_private_memory_stays_out_of_a_group_and_is_forgotten_from_the_terminal(scene):
    telegram, hydrant = scene.telegram, scene.hydrant

    def ask(text, answer, **place):
        telegram.update(text, **place).post(hydrant.url)
        return telegram.wait_for(answer, timeout=PATIENCE, **place)

    ask('<<call remember {"text": "The gym locker opens with 4821"}>>', "Remembered as")
    seen = ask('<<call recall {"query": "gym locker"}>>', "Results:", chat=-732)
    assert "4821" not in seen.text
    ask("/memory", "only in a private chat", chat=-732)

    listed = hydrant.run("memory", "search", "gym locker", "--person", telegram.owner).stdout
    assert listed.startswith("The gym locker opens with 4821")
    assert hydrant.run("memory", "forget", listed.splitlines()[1].split()[0]).stdout == "Forgotten.\n"
    assert "4821" not in hydrant.run("memory", "search", "gym locker").stdout

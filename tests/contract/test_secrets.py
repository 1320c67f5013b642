from hydrant.domain.secrets import MAX_SECRET_BYTES


async def test_a_secret_is_set_replaced_and_removed(side):
    assert await side.secrets.get("a.key") is None
    for value in ("two\nlines: 'é' #", "x" * MAX_SECRET_BYTES):
        await side.secrets.put("a.key", value)
        assert await side.secrets.get("a.key") == value
    assert await side.secrets.delete("a.key") is True
    assert await side.secrets.delete("a.key") is False
    assert await side.secrets.get("a.key") is None


async def test_adding_never_replaces(side):
    assert [await side.secrets.add("made", value) for value in ("first", "second")] == [True, False]
    assert await side.secrets.get("made") == "first"


async def test_every_name_is_listed_in_order(side):
    assert await side.secrets.names() == []
    names = ["B", "b", "x" * 200, *(f"key-{number}" for number in range(12))]
    for name in names:
        await side.secrets.put(name, "value")
    assert await side.secrets.names() == sorted(names)


async def test_all_values_are_read_at_once(side):
    stored = {f"key-{number}": f"value {number}" for number in range(12)}
    for name, value in stored.items():
        await side.secrets.put(name, value)
    assert await side.secrets.values() == stored

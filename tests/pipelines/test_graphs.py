import pytest

from hydrant.config.reader import read_config
from hydrant.domain.errors import ConfigError, HydrantError
from hydrant.domain.pipelines import MAX_STEPS, Graph, Step, filled


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([], "1 to 100 steps"),
        ([Step(f"s{n}", "x") for n in range(MAX_STEPS + 1)], "this one has 101"),
        ([Step("a", "x" * 200_000)], "the limit is 200,000"),
        ([Step("a", " \n")], "Step a has no task"),
        ([Step("a b", "x")], "'a b' cannot name a step"),
        ([Step("a\n", "x")], "cannot name a step"),
        ([Step("a", "x"), Step("a", "y")], "Duplicate name a"),
        ([Step("a", "x", ("b",))], "depends on the unknown step 'b'. The steps: a."),
        (
            [Step("a", "see {{b}}")],
            "unknown name {{b}}. The steps: a. To keep the braces as text, write \\{{b}}.",
        ),
        ([Step("a", "x"), Step("b", "{{a.output}}")], "Write {{a}}."),
        ([Step("a", "{{a}}")], "cycle: a needs a."),
        (
            [Step("a", "{{b}}"), Step("b", "x", ("c",)), Step("c", "x", ("a",)), Step("d", "{{a}}")],
            "cycle: a needs b needs c needs a.",
        ),
    ],
)
def test_a_graph_that_could_not_run_is_refused_with_its_cause(steps, cause):
    with pytest.raises(HydrantError) as refusal:
        Graph(steps)
    assert cause in str(refusal.value)


def test_using_a_name_implies_the_dependency_and_an_input_is_none():
    graph = Graph([Step("b", "{{ a }} on {{topic}}, {{a}}"), Step("a", "x")], ["topic"])
    assert graph.needs == {"b": ("a",), "a": ()}


@pytest.mark.parametrize(
    "code", ['{"a":{"b":{}}}', "{{ .Values.a }}", "${{ secrets.KEY }}", "{{ a | e }}", "{{}}"]
)
def test_braces_that_belong_to_code_stay(code):
    assert Graph([Step("a", code)]).needs == {"a": ()}
    assert filled(code, {}) == code


def test_inserted_text_is_not_expanded_again_and_a_backslash_keeps_a_name():
    assert filled(r"{{a}} {{b}} \{{a}}", {"a": r"{{b}} \1", "b": "{{a}}"}) == r"{{b}} \1 {{a}} {{a}}"


def test_a_failure_skips_only_what_depends_on_it():
    graph = Graph(
        [Step("c", "{{b}}"), Step("b", "{{a}}"), Step("a", "x"), Step("d", "x"), Step("e", "{{d}}")]
    )
    states = graph.states({"a": "timed out", "d": "done"})
    assert states == {"c": "skipped", "b": "skipped", "a": "timed out", "d": "done", "e": "waiting"}
    assert graph.ready(states, 8) == ["e"]


def test_where_not_all_fit_the_longest_chain_goes_first():
    graph = Graph([Step("leaf", "x"), Step("busy", "x"), Step("head", "x"), Step("tail", "{{head}}")])
    states = graph.states({"busy": "running"})
    assert [graph.ready(states, width) for width in (1, 2, 3)] == [[], ["head"], ["head", "leaf"]]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("depends_on: a", r"line 4: agents\.main\.pipelines\.news: The steps form a cycle"),
        ("model: nope", r"line 4: .*news: the model 'nope' of step b is not under models"),
        ("role: boss", r"line 7: .*role: expected one of reading"),
    ],
)
def test_a_fault_in_a_declared_pipeline_is_named_with_its_line(tmp_path, fault, cause):
    file = tmp_path / "hydrant.yaml"
    file.write_text(
        "agents:\n  main:\n    pipelines:\n      news:\n        steps:\n"
        "          - {name: a, task: 'see {{b}}'}\n          - {name: b, task: x, " + fault + "}\n"
    )
    with pytest.raises(ConfigError, match=cause):
        read_config(file)

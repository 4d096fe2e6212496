import re
from collections import Counter

import pytest

from pipeline.mutate import generation
from pipeline.mutate.authored import Authored
from pipeline.mutate.generation import generate
from pipeline.mutate.operators.registry import OPERATORS
from pipeline.mutate.text import comments, line_number
from pipeline.records.errors import InputError
from pipeline.records.sampling import sample_fixtures
from tests.mutate.helpers import NORM, kernel_of
from tests.mutate.test_authored import mutation

KERNEL = kernel_of()
AUTHORED = Authored(
    None,
    (mutation({"find": "+ eps", "replace": ""}, name="a"), mutation(name="b", block_x=32)),
    (("a", "b"),),
)


@pytest.fixture(scope="module")
def fixtures():
    return generate(KERNEL, AUTHORED)[0]


def test_fixtures_are_distinct_repeatable_and_reversible(fixtures):
    assert len({each.submission for each in fixtures}) == len(fixtures) > 150
    assert generate(KERNEL, AUTHORED)[0] == fixtures
    for fixture in fixtures:
        broken = fixture.change_map.apply(KERNEL.submission)
        assert fixture.change_map.reverse(broken) == KERNEL.submission


def test_a_kernel_has_at_most_nine_compile_errors(fixtures):
    assert sum("compile-error" in each.change_map.bug_classes for each in fixtures) == 9


def test_parts_are_made_in_one_place_by_believable_operators(fixtures):
    believable = {each.name for each in OPERATORS if each.odds} | {"a"}
    combined = [each for each in fixtures if each.parts and not each.authored]
    edits = [edit for each in combined for edit in each.change_map.edits]
    assert edits and {each.mutation for each in edits} <= believable
    assert not any("same mistake" in each.reason for each in edits)


def test_nothing_but_the_fault_differs(fixtures):
    signature = NORM[NORM.index("__global__") : NORM.index("eps) {")]
    for fixture in fixtures:
        source = fixture.change_map.apply(KERNEL.submission).source
        assert source.startswith("#include <cuda_bf16.h>\n") and signature in source
        assert [each.text for each in comments(source.encode())] == ["// one value a row"]
        assert not re.search(r"\n\n\n| \n|\{\s*\}|^\s*;|unroll 2\n(?! *for)", source, re.MULTILINE)


def test_an_authored_mutation_wins_over_the_same_edit_by_an_operator(fixtures):
    singles = [each for each in fixtures if not each.parts]
    (fixture,) = [each for each in singles if each.change_map.edits[0].before == " + eps"]
    assert fixture.authored


def test_combinations_join_faults_of_different_classes_on_lines_apart(fixtures):
    by_id = {each.id: each for each in fixtures}
    combined = [each for each in fixtures if each.parts and not each.authored]
    assert {len(each.parts) for each in combined} == {2, 3}
    for fixture in combined:
        parts = [by_id[part].change_map for part in fixture.parts]
        assert set(fixture.change_map.edits) == {edit for part in parts for edit in part.edits}
        assert len(fixture.change_map.bug_classes) == len(parts)
        assert "compile-error" not in fixture.change_map.bug_classes
        spans = [[edit.start for edit in part.edits if edit.field == "source"] for part in parts]
        lines = [{line_number(NORM.encode(), start) for start in each} for each in spans]
        assert sum(map(len, lines)) == len(set().union(*lines))


@pytest.mark.parametrize(
    "source", ["", "not C++ at all {{", NORM[:700], "void other() { x += 1; }"]
)
def test_broken_or_foreign_code_is_no_error(source):
    made, funnel = generate(kernel_of(source), Authored())
    assert funnel.went_on == len(made)


def test_code_that_nests_too_deeply_is_refused_by_name():
    source = f"__global__ void k(int* x) {{ x[0] = {'(' * 3000}1{')' * 3000}; }}"
    with pytest.raises(InputError, match="'norm' nests too deeply"):
        generate(kernel_of(source), Authored())


def test_spans_count_bytes_after_text_that_is_not_ascii():
    kernel = kernel_of("// Größe × 2\n" + NORM)  # noqa: RUF001
    assert len(generate(kernel, Authored())[0]) > 150


def test_a_sample_is_nested_whole_and_blind_to_order(fixtures):
    smaller = set()
    for n in (0, 2, 3, 20, 150, 10_000):
        sample = sample_fixtures(fixtures, n)
        ids = {each.id for each in sample}
        assert len(ids) == min(n, len(fixtures))
        assert smaller <= ids
        assert all(set(each.parts) <= ids for each in sample)
        assert sample_fixtures(fixtures[::-1], n) == sample[::-1]
        assert sample_fixtures(sample_fixtures(fixtures, n + 7), n) == sample
        smaller = ids


def test_a_sample_takes_authored_fixtures_first_and_follows_its_seed(fixtures):
    assert all(each.authored for each in sample_fixtures(fixtures, 3))
    assert sample_fixtures(fixtures, 20, seed=1) != sample_fixtures(fixtures, 20)


def test_the_cap_keeps_rare_classes_and_many_operators_and_counts_the_rest(monkeypatch):
    def firsts(made):
        return [each.change_map.edits[0] for each in made if not each.parts]

    whole, whole_funnel = generate(KERNEL, Authored())
    monkeypatch.setattr(generation, "MOST_SINGLES", 100)
    capped, funnel = generate(KERNEL, Authored())
    rare = {each for each in firsts(whole) if each.bug_class in generation.RARE_CLASSES}
    withdrawn = sum(bool(each.proposal.withdrawn) for each in generation.candidates(KERNEL)[0])
    assert 100 - withdrawn <= len(firsts(capped)) <= 100
    assert rare and rare <= set(firsts(capped))
    assert max(Counter(each.mutation for each in firsts(capped)).values()) <= 10
    more_dropped = funnel.dropped["over the cap"] - whole_funnel.dropped.get("over the cap", 0)
    assert more_dropped == len(firsts(whole)) + withdrawn - 100


def test_no_operator_makes_a_launch_that_the_contract_forbids():
    def blocks(made):
        return {each.change_map.apply(KERNEL.submission).launch.block_x for each in made}

    assert blocks(generate(KERNEL, Authored())[0]) == {256, 512}
    made, funnel = generate(KERNEL, Authored(), lambda launch: launch.block_x == 256)
    assert blocks(made) == {256}
    assert funnel.dropped["the contract forbids its launch"] == 1

"""What every built-in rule must declare, and what older plug-ins rely on."""

import pickle

import pytest

from tests.support.traces import folder, kernel
from tracefix import api
from tracefix.rules.registry import BUILT_IN, CAUSES
from tracefix.simulators.releases import RELEASES

every_rule = pytest.mark.parametrize("rule", BUILT_IN, ids=lambda rule: rule.name)


@every_rule
def test_each_cause_decides_for_each_release_exactly_once(rule):
    for cause in rule.causes:
        covered = [release for symptom in cause.symptoms for release in symptom.releases]
        assert sorted(covered) == sorted(RELEASES), cause.name


def test_no_two_causes_have_one_name():
    names = [cause.name for rule in BUILT_IN for cause in rule.causes]
    assert len(set(names)) == len(names)


@every_rule
def test_each_rule_shows_an_example(rule, cli):
    (text,) = api.rules(rule.name)
    assert text.example
    assert text.example.splitlines()[0] in cli("rules", rule.name, status=0).stdout


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        # Each fix needs what the one before it restores.
        ("truncated-kernel", "line-endings"),
        ("line-endings", "bad-instruction"),
        ("bad-instruction", "missing-exit"),
        ("missing-exit", "post-exit"),
        ("post-exit", "inst-count"),
        # A kernel can be relabelled only once the new table has all of its opcodes.
        ("unsupported-format", "unknown-opcode"),
        ("unknown-opcode", "unsupported-arch"),
    ],
)
def test_the_order_of_fixes(earlier, later):
    order = [rule.name for rule in BUILT_IN]
    assert order.index(earlier) < order.index(later)


def test_a_problem_takes_its_fix_under_either_name():
    problem = api.Problem("text", api.Place(3), 2, "--salvage")
    assert problem == api.Problem("text", api.Place(3), 2, cure="--salvage")
    assert problem == api.Problem("text", api.Place(3), 2, fix="--salvage")
    assert api.Problem("text", fix=api.REPAIR).cure == api.REPAIR
    assert problem._replace(cure=None).fix is None
    assert pickle.loads(pickle.dumps(problem)).fix == "--salvage"


def test_a_plugin_may_give_a_cause_by_its_former_name(tmp_path):
    plugin = tmp_path / "old.py"
    plugin.write_text(
        "from tracefix.api import Problem, Rule\n"
        "class Old(Rule):\n"
        "    name = 'old'\n"
        "    causes = example = policy = 'the plug-in owns these names'\n"
        "    def check_kernel(self, kernel):\n"
        "        yield Problem('text', cause='cut-copy')\n"
    )
    (finding,) = api.check(folder(tmp_path / "traces", kernel()), plugins=[plugin]).findings
    assert finding.symptoms == (str(CAUSES["truncated-memcpy"].symptoms[0]),)
    assert api.rules("old", plugins=[plugin])[0].example == ""

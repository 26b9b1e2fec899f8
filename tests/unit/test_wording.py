"""Every finding that a check can make has a sentence."""

import ast

from harness.contract.clauses import clauses
from harness.findings.finding import Finding
from harness.findings.wording import sentence_for, sentences
from harness.model.keys import KINDS
from harness.support.paths import PACKAGE


def findings_in(path):
    """Those whose clause, kind and aspect are written out. Mutants reach the others."""
    for node in ast.walk(ast.parse(path.read_text())):
        name = getattr(getattr(node, "func", None), "id", "")
        if name not in ("broken", "verdict"):
            continue
        words = [node.args[0], *node.args[2 if name == "broken" else 3 :]]
        if all(isinstance(word, ast.Constant) for word in words):
            clause, kind, *aspect = (word.value for word in words)
            yield Finding(clause, "broken", kind=kind, aspect="".join(aspect))


def test_each_finding_has_its_sentence():
    findings = [each for path in PACKAGE.rglob("*.py") for each in findings_in(path)]
    assert len(findings) > 100
    assert all(sentence_for(finding).says for finding in findings)


def test_each_sentence_is_of_a_clause_and_a_kind():
    for clause, name in sentences():
        assert clause in clauses()
        assert name.split()[0] in (*KINDS, "any")

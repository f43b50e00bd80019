import numpy as np
import pytest

from engine.opl.evidence import Condition, drawn_evidence
from engine.opl.observers import OplObserver, respond
from engine.opl.scores import expected_scores, first_trial_scores, simulated_evidence


def test_the_ideal_observer_has_the_reference_scores():
    evidence = simulated_evidence(Condition(110, 0.826, 4, 0.5, 0.2), 0)
    d_primes = np.array([0.5, 1, 1.5])
    assert first_trial_scores(evidence, d_primes) == pytest.approx([0.599, 0.694, 0.785], abs=0.004)
    fourth_trial = expected_scores(OplObserver(), evidence, d_primes)[:, 3]
    assert fourth_trial == pytest.approx([0.691, 0.841, 0.933], abs=0.001)


@pytest.mark.parametrize(
    "observer", [OplObserver(), OplObserver(fm=0.4), OplObserver(cautious=True, noise=2.0)]
)
def test_expected_scores_are_the_shares_of_right_answers(observer):
    condition = Condition(4, 1.3, 4, 0.5, 0.2)
    evidence = drawn_evidence(condition, 20_000, observer.noise, np.random.default_rng(0))
    d_primes = np.array([0.8, 3])
    counted = [
        (respond(observer, evidence, d_prime).says_faster == evidence.faster).mean(axis=0)
        for d_prime in d_primes
    ]
    assert expected_scores(observer, evidence, d_primes) == pytest.approx(
        np.array(counted), abs=0.01
    )

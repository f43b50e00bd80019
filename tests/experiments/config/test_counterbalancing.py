from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Barrier

import pytest
from support import CONFIGS, SIMULATED, SMALL_SPEED, events, write_config

from experiments import load_study
from experiments.config.counterbalancing import balanced_latin_square, orders
from experiments.storage.dataset import DataSet


@pytest.mark.parametrize("count", range(2, 9))
def test_latin_squares_balance_places_and_neighbours(count):
    rows = balanced_latin_square("abcdefgh"[:count])
    places = Counter(pair for row in rows for pair in enumerate(row))
    neighbours = Counter(pair for row in rows for pair in pairwise(row))
    assert (len(places), len(set(places.values()))) == (count**2, 1)
    assert (len(neighbours), len(set(neighbours.values()))) == (count * (count - 1), 1)


def test_sessions_outside_the_plan_keep_their_place(lab):
    assert orders(load_study(CONFIGS / "opl.yaml").config) == [
        ("preliminary", "dots10", "dots20"),
        ("preliminary", "dots20", "dots10"),
    ]
    every = write_config(lab, "opl", {"counterbalancing": {"method": "permutations"}})
    assert len(set(orders(load_study(every).config))) == 6
    plan = {"method": "listed", "orders": [["psi", "algorithm"]]}
    assert orders(load_study(write_config(lab, "speed", {"counterbalancing": plan})).config) == [
        ("psi", "algorithm")
    ]


def test_orders_are_given_kept_and_freed(psilab, lab):
    config = write_config(lab, "speed", SMALL_SPEED)

    def start(subject, *options):
        ran = psilab(
            "run", config, "--subject", subject, *SIMULATED, "--stop-after", 3, "--json", *options
        )
        return ran.json["session"]

    assert [start("007"), start("2"), start("3"), start("007")] == [
        "algorithm",
        "psi",
        "algorithm",
        "algorithm",
    ]
    for subject in ("007", "3"):
        psilab("withdraw", config, "--subject", subject, "--data-set", "simulated")
    assert [start("4"), start("5", "--order", "psi,algorithm")] == ["algorithm", "psi"]
    assert "withdrawn" in psilab("run", config, "--subject", "3", *SIMULATED, status=1).err
    state = psilab("status", config, "--json").json
    assert state["subjects"] == []
    assert state["simulated"]["next_order"] == ["algorithm", "psi"]
    assert state["simulated"]["subjects"][0]["sessions"] == {
        "algorithm": {"state": "unfinished", "trials": 4, "planned": 20}
    }
    assert len(events(lab, "007")) == 6
    assert "3/10" in psilab("status", config).out


@pytest.mark.parametrize(
    ("subject", "advice"), [("a_1", "try a1"), ("sub-José", "try Jose"), ("AB", "use ab")]
)
def test_unusable_ids_get_a_suggestion(psilab, lab, subject, advice):
    config = write_config(lab, "speed", SMALL_SPEED)
    psilab("run", config, "--subject", "ab", *SIMULATED, "--stop-after", 1)
    assert advice in psilab("run", config, "--subject", subject, *SIMULATED, status=1).err


def test_subjects_enrolled_at_once_stay_balanced(lab):
    data_set, together = DataSet.of(load_study(CONFIGS / "speed.yaml"), lab), Barrier(8)

    def enrol(number):
        together.wait()
        with data_set.admit(f"s{number}") as enrolment:
            together.wait()
            return enrolment.order

    with ThreadPoolExecutor(8) as pool:
        assert list(Counter(pool.map(enrol, range(8))).values()) == [4, 4]
    assert data_set.subjects() == []  # no one left a record, so the places are free again

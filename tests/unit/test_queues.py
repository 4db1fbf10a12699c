"""How waiting work is cut into packs."""

from aerotune.cluster.parcels import Parcel
from aerotune.cluster.queues import Queues, Waiting
from aerotune.cluster.worker import Shared


def filled(gpus, jobs, pack_bytes=100):
    queues = Queues(gpus, pack_bytes)
    for packs_on_gpu, key, attempts in jobs:
        queues.add(Waiting(Parcel((), b"", packs_on_gpu), [Shared(key, None, 40)], None, attempts))
    return queues


def sizes(queues, workers=1):
    return [len(pack) for pack in iter(lambda: queues.next_jobs(workers), [])]


def test_a_gpu_takes_hundreds_of_fits_and_a_core_takes_what_is_quick():
    jobs = [(True, "data", 0)] * 600
    assert sizes(filled(True, jobs)) == [600]
    assert sizes(filled(True, jobs), workers=2)[0] == 300
    assert set(sizes(filled(False, jobs))) == {1}


def test_other_jobs_take_turns_with_gpu_packs_and_never_join_one():
    queues = filled(True, [(True, "data", 0), (False, "data", 0)] * 3)
    assert sizes(queues) == [3, 1, 1, 1]


def test_a_pack_is_bounded_by_the_data_that_it_needs():
    assert sizes(filled(True, [(True, key, 0) for key in "aabbbccd"])) == [5, 3]


def test_a_retried_fit_goes_first_and_alone():
    assert sizes(filled(True, [(True, "data", 0)] * 4 + [(True, "data", 1)] * 2)) == [1, 1, 4]

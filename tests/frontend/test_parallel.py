import threading

import pytest
import torch

from beamscribe.frontend.parallel import in_parallel


def test_results_come_in_order_from_workers_of_one_thread_without_gradients(threads):
    threads(2)
    both = threading.Barrier(2, timeout=60)

    def work(number):
        both.wait()
        return number, torch.get_num_threads(), torch.is_grad_enabled()

    assert list(in_parallel(work, range(10))) == [(number, 1, False) for number in range(10)]
    assert torch.get_num_threads() == 2


def test_only_a_few_items_are_read_ahead(threads):
    threads(2)
    items = iter(range(100))
    assert next(in_parallel(abs, items)) == 0
    assert next(items) == 4


@pytest.mark.parametrize(("count", "allowed"), [(1, True), (5, False)])
def test_the_caller_does_a_lone_item_and_what_may_not_be_shared(threads, count, allowed):
    threads(2)
    assert set(in_parallel(lambda _: threading.get_ident(), range(count), allowed)) == {threading.get_ident()}


def test_a_workers_error_reaches_the_caller(threads):
    threads(2)
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda number: 1 / number, [2, 1, 0, 3]))
    assert torch.get_num_threads() == 2

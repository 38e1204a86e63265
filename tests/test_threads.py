import threading
import weakref

import pytest

from streamnb.cli.threads import _DEPTH, ahead


def test_items_come_in_order_and_an_error_in_its_place():
    def items():
        yield from range(1, 50)
        raise KeyError

    taken = []
    with pytest.raises(KeyError), ahead(items()) as ready:
        taken.extend(ready)
    assert taken == list(range(1, 50))


def test_only_a_few_items_are_held_however_many_pass():
    class Item:
        pass

    alive, held = weakref.WeakSet(), []

    def items():
        for _ in range(1000):
            alive.add(item := Item())
            held.append(len(alive))
            yield item

    with ahead(items()) as ready:
        assert sum(1 for _ in ready) == 1000
    assert max(held) <= _DEPTH + 2  # with the one in use, and the one that is being handed over


def test_leaving_early_closes_the_generator_in_its_own_thread():
    threads = []

    def endless():
        try:
            while True:
                yield threading.current_thread()
        finally:
            threads.append(threading.current_thread())

    with ahead(endless()) as ready:
        maker = next(ready)
    assert threads == [maker]
    assert not maker.is_alive()

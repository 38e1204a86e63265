import threading

import pytest

from streamnb.cli.threads import ahead


def test_items_come_in_order_and_an_error_in_its_place():
    def items():
        yield from range(1, 50)
        raise KeyError

    taken = []
    with pytest.raises(KeyError), ahead(items()) as ready:
        taken.extend(ready)
    assert taken == list(range(1, 50))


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

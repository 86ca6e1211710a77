import pytest
import torch

from captioner.batching import AdaptiveBatcher
from captioner.errors import DeviceError


def doubler(capacity, sizes):
    def double(batch):
        sizes.append(len(batch))
        for place, number in enumerate(batch):
            if place == capacity:
                raise torch.OutOfMemoryError
            yield 2 * number

    return double


def test_batches_halve_until_they_fit_and_stay_small():
    batcher, sizes = AdaptiveBatcher(16, "number"), []
    assert batcher.map(doubler(2, sizes), range(7)) == [0, 2, 4, 6, 8, 10, 12]
    assert (sizes, batcher.batch_size) == ([7, 4, 2, 2, 2, 1], 2)


def test_memory_is_freed_before_the_batch_halves():
    freed, sizes = iter([True, False]), []
    AdaptiveBatcher(4, "number", lambda: next(freed)).map(doubler(2, sizes), range(4))
    assert sizes == [4, 4, 2, 2]


def test_no_memory_for_one_item_is_a_device_error():
    with pytest.raises(DeviceError, match="even one number"):
        AdaptiveBatcher(4, "number").map(doubler(0, []), range(4))


def test_memory_that_each_try_takes_again_does_not_stop_the_halving():
    freed, sizes = iter([True] * 5), []
    AdaptiveBatcher(4, "number", lambda: next(freed)).map(doubler(1, sizes), range(4))
    assert sizes == [4, 4, 2, 1, 1, 1, 1]
